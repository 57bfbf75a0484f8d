"""Short-lived links to one file, for an <img>, which cannot send a key."""

import hmac
import re
from time import time

from schemas.errors import Cause, SaliqError
from store.keys import Keys

QUERY = re.compile(r"(?:^|&)token=([0-9]{1,12})\.([0-9a-f]+)(?:&|$)")


def signed(keys: Keys, path: str, expires: int) -> str:
    return f"{path}?token={expires}.{_signature(keys, path, expires)}"


def verify(keys: Keys, path: str, token: re.Match[str]) -> None:
    if not hmac.compare_digest(token[2], _signature(keys, path, int(token[1]))):
        raise SaliqError(Cause.FORBIDDEN, "The link's token is not for this file.")
    if int(token[1]) < time():
        raise SaliqError(Cause.FORBIDDEN, "The link has expired. Ask for a new one.")


def _signature(keys: Keys, path: str, expires: int) -> str:
    return keys.sign("link", f"{expires} {path}").hex()
