"""The API keys, as an API process knows them: at most a second old."""

import asyncio
from contextlib import suppress
from time import monotonic

from redis import RedisError

from saliq_schemas.keys import Key, bearer_key, digest, key_needed
from saliq_store.keys import Keys

FRESH_SECONDS = 1
RECHECK_SECONDS = 0.05
"""This age applies to an unknown key, which may be brand new, and to a request that is held open.
"""


class Keyring:
    def __init__(self, keys: Keys) -> None:
        self._keys, self._read = keys, -float("inf")
        self._known: dict[str | None, Key] = {}
        self._reading: asyncio.Task[None] | None = None

    async def holder(self, authorization: str) -> Key:
        """Return the record of the key in an Authorization header, or refuse the request."""
        if (key := bearer_key(authorization)) is not None:
            wanted = digest(key)
            await self._refresh(FRESH_SECONDS if wanted in self._known else RECHECK_SECONDS)
            if wanted in self._known:
                return self._known[wanted]
        raise key_needed("an API key", "`saliq keys` makes them.")

    async def still_works(self, sha256: str) -> bool:
        """Say whether the key works. While Redis is away none can be revoked, so all stand."""
        with suppress(RedisError):
            await self._refresh(RECHECK_SECONDS)
        return sha256 in self._known

    async def _refresh(self, age: float) -> None:
        """Read the keys again if they are older than `age`. All who ask share one round trip."""
        if monotonic() - self._read > age:
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(self._read_keys())
            await asyncio.shield(self._reading)

    async def _read_keys(self) -> None:
        asked = monotonic()
        self._known = {key.sha256: key for key in await asyncio.to_thread(self._keys.all)}
        self._read = asked
