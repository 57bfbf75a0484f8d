"""The key that signs records which are made without a service."""

from filelock import FileLock
from platformdirs import user_config_path

from saliq_schemas.pem import new_private_pem
from saliq_schemas.settings import Settings


def own_key() -> bytes:
    """Return this user's private key, which is made when it is first needed."""
    path = Settings().signing_key_file or user_config_path("saliq") / "signing-key.pem"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                (draft := path.with_suffix(".part")).touch(mode=0o600)
                draft.write_bytes(new_private_pem())
                draft.replace(path)
    return path.read_bytes()
