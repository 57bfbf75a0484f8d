"""Short-lived links to one file, for an <img>, which cannot send a key."""

import hmac
import re
from time import time

from saliq_schemas.errors import Cause, SaliqError
from saliq_store.keys import Keys

QUERY = re.compile(r"(?:^|&)token=([0-9]{1,12})\.([0-9a-f]+)(?:&|$)")


def signed(keys: Keys, path: str, expires: int, maker: str | None) -> str:
    """Return a link to the path. It ends with the key that asks, whose digest is `maker`."""
    return f"{path}?token={expires}.{_signature(_seal(keys, path, expires), maker)}"


def verify(keys: Keys, path: str, token: re.Match[str]) -> str | None:
    """Return the digest of the key that made the link, if one did."""
    expires, signature = int(token[1]), token[2]
    seal = _seal(keys, path, expires)
    makers = [None, *(key.sha256 for key in keys.all())]
    fitting = [each for each in makers if hmac.compare_digest(signature, _signature(seal, each))]
    if not fitting:
        raise SaliqError(
            Cause.FORBIDDEN, "The link's token is not for this file, or its key no longer works."
        )
    if expires < time():
        raise SaliqError(Cause.FORBIDDEN, "The link has expired. Ask for a new one.")
    return fitting[0]


def _seal(keys: Keys, path: str, expires: int) -> bytes:
    return keys.sign("link", f"{expires} {path}")


def _signature(seal: bytes, maker: str | None) -> str:
    return hmac.digest(seal, (maker or "").encode(), "sha256").hex()
