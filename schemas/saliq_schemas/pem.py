"""An Ed25519 key as text. cryptography is imported on use, since only signing needs it."""


def new_private_pem() -> bytes:
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key = Ed25519PrivateKey.generate()
    return key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())


def public_pem(private_pem: bytes) -> bytes:
    from cryptography.hazmat.primitives import serialization as pem

    key = pem.load_pem_private_key(private_pem, None).public_key()
    return key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
