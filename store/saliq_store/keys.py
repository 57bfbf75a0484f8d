"""API keys, of which only digests are stored, and the installation's own secret."""

import hmac
import secrets
from base64 import b64encode
from datetime import datetime
from time import time
from typing import cast

from redis import Redis

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.keys import Key, new_key, no_key
from saliq_store import formats

KEYS = "saliq:keys"
REVOCATIONS = "saliq:key-revocations"
"""This hash says, for each name, when its key was last revoked."""
SECRET = "saliq:secret"
FIRST = "admin"


class Keys:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def add(self, name: str, *, admin: bool = False, read_only: bool = False) -> str:
        if admin and read_only:
            raise SaliqError(Cause.INVALID_REQUEST, "A key is an admin's or read-only, not both.")
        key, record = _fresh(Key(name=name, admin=admin, read_only=read_only))
        if not self._redis.hsetnx(KEYS, name, record):
            raise SaliqError(
                Cause.CONFLICT, f"The name {name!r} is taken. Choose another, or rotate that key."
            )
        return key

    def add_first(self) -> str | None:
        """Add an admin's key and return it, unless there has ever been a key."""
        key, record = _fresh(Key(name=FIRST, admin=True))
        if self._redis.exists(KEYS):
            return None
        return key if self._redis.hsetnx(KEYS, FIRST, record) else None

    def rotate(self, name: str) -> str:
        """Return a new key that sees the old one's explanations. The old one stops working."""
        key, record = _fresh(self._get(name))
        self._redis.hset(KEYS, name, record)
        return key

    def revoke(self, name: str) -> None:
        """Revoke a key. Its name stays taken, so that nobody inherits its explanations."""
        revoked = self._get(name).model_copy(update={"sha256": None})
        with self._redis.pipeline() as pipe:
            pipe.hset(KEYS, name, formats.dump(revoked))
            pipe.hset(REVOCATIONS, name, time())
            pipe.execute()

    def revoked_since(self, name: str, moment: datetime) -> bool:
        """Say whether the key is revoked, or was after that moment and has been rotated since."""
        if not name:  # The caller needed no key.
            return False
        last = float(cast(bytes | None, self._redis.hget(REVOCATIONS, name)) or 0)
        return self._get(name).sha256 is None or last > moment.timestamp()

    def all(self) -> list[Key]:
        records = cast(list[bytes], self._redis.hvals(KEYS))
        return sorted((formats.load(Key, record) for record in records), key=lambda key: key.name)

    def sign(self, use: str, message: str) -> bytes:
        if not (secret := self._redis.get(SECRET)):
            self._redis.setnx(SECRET, secrets.token_bytes(32))
            secret = self._redis.get(SECRET)
        return hmac.digest(cast(bytes, secret), f"{use} {message}".encode(), "sha256")

    def webhook_secret(self, owner: str) -> str:
        """Return the secret for a key's webhooks. Rotating the key replaces it."""
        of_key = self._get(owner).sha256 if owner else None
        return "whsec_" + b64encode(self.sign("webhook", f"{owner} {of_key}")).decode()

    def _get(self, name: str) -> Key:
        if record := cast(bytes | None, self._redis.hget(KEYS, name)):
            return formats.load(Key, record)
        raise no_key(name)


def _fresh(holder: Key) -> tuple[str, str]:
    """Return a new key for the holder, and the record that stores its digest."""
    key, digest = new_key("saliq")
    return key, formats.dump(holder.model_copy(update={"sha256": digest}))
