"""DSSE envelopes, signed with Ed25519."""

import json
import re
from base64 import b64decode, b64encode

from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import Error
from securesystemslib.signer import CryptoSigner, SSlibKey

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.records import Provenance, Statement

PAYLOAD_TYPE = "application/vnd.in-toto+json"
PUBLIC_KEY = re.compile(rb"-----BEGIN PUBLIC KEY-----.+?-----END PUBLIC KEY-----", re.DOTALL)


def unverified(detail: str) -> SaliqError:
    return SaliqError(Cause.UNVERIFIED, detail)


def sign(statement: Statement, private_pem: bytes) -> bytes:
    envelope = Envelope(statement.model_dump_json().encode(), PAYLOAD_TYPE, {})
    envelope.sign(CryptoSigner(load_pem_private_key(private_pem, None)))
    return json.dumps(envelope.to_dict()).encode()


def verify(record: bytes, public_pems: bytes) -> Statement:
    """Return the statement, if one of the keys signed it."""
    try:
        keys = [
            SSlibKey.from_crypto(load_pem_public_key(p)) for p in PUBLIC_KEY.findall(public_pems)
        ]
    except ValueError:
        keys = []
    if not keys:
        raise unverified("The key file holds no public key. GET /v1/signing-key gives one.")
    try:
        fields = json.loads(record)
        envelope = Envelope.from_dict(fields)
    except (ValueError, LookupError, TypeError, AttributeError, Error):
        raise unverified("This is not a signed record, or it is damaged.") from None
    if not {key.keyid for key in keys} & envelope.signatures.keys():
        raise unverified("The record was signed with another key.")
    try:
        envelope.verify([*keys], 1)
    except Error:
        raise unverified("The signature does not match: the record has been changed.") from None
    # The library looks neither at the type, nor at the bits that base64 leaves over.
    if (
        envelope.payload_type != PAYLOAD_TYPE
        or b64encode(envelope.payload).decode() != fields["payload"]
    ):
        raise unverified("This is not an in-toto statement as saliq signs them.")
    return Statement.model_validate_json(envelope.payload)


def read(record: bytes) -> Statement:
    """Return the statement without a check. This is for a record from our own store."""
    return Statement.model_validate_json(b64decode(json.loads(record)["payload"]))


def read_facts(record: bytes) -> Provenance:
    """Return what an explanation's record states about it, again without a check."""
    return Provenance(**read(record).predicate)
