"""The API keys, as an API process knows them: at most a second old."""

import asyncio
from time import monotonic

from schemas.errors import Cause, SaliqError
from schemas.keys import Key
from store.keys import Keys, digest

FRESH_SECONDS = 1
RECHECK_SECONDS = 0.05
"""For a key that is not known: it may be brand new."""


class Keyring:
    def __init__(self, keys: Keys) -> None:
        self._keys, self._read = keys, -float("inf")
        self._known: dict[str | None, Key] = {}

    async def holder(self, authorization: str) -> Key:
        scheme, _, key = authorization.partition(" ")
        if scheme.lower() == "bearer":
            wanted = digest(key.strip())
            age = FRESH_SECONDS if wanted in self._known else RECHECK_SECONDS
            if (asked := monotonic()) - self._read > age:
                self._known = {key.sha256: key for key in await asyncio.to_thread(self._keys.all)}
                self._read = asked
            if wanted in self._known:
                return self._known[wanted]
        raise SaliqError(
            Cause.UNAUTHORIZED,
            "Send an API key as `Authorization: Bearer KEY`. `saliq keys` makes them.",
        )
