"""The installation's Ed25519 key. Of the keys that it has replaced, the public halves are kept."""

from typing import cast

from redis import Redis
from redis.client import Pipeline

from saliq_schemas.pem import new_private_pem, public_pem

PRIVATE = "saliq:signing-key"
RETIRED = "saliq:retired-signing-keys"


class SigningKeys:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def private(self) -> bytes:
        """Return the private key. Whichever process first needs it makes it."""
        while not (key := self._redis.get(PRIVATE)):
            self._redis.setnx(PRIVATE, new_private_pem())
        return cast(bytes, key)

    def public(self) -> bytes:
        """Return the public half of every key that has ever signed here, the newest first."""
        current = public_pem(self.private())
        return current + b"".join(cast(list[bytes], self._redis.lrange(RETIRED, 0, -1)))

    def replace(self) -> None:
        def attempt(pipe: Pipeline) -> None:
            retired = public_pem(self.private())
            pipe.multi()
            pipe.lpush(RETIRED, retired)
            pipe.set(PRIVATE, new_private_pem())

        self._redis.transaction(attempt, PRIVATE)
