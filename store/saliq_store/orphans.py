"""Folders of blobs that no record owns. They are noted first, so a crash leaves none behind."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis
from redis.client import Pipeline

from saliq_schemas.errors import SaliqError
from saliq_store.blobs import Blobs
from saliq_store.deadlines import Deadlines

DRAFT_SECONDS = 3600
RETRY_SECONDS = 10
ORPHANS = "saliq:litter"  # Stored data has this name.


class Orphans:
    def __init__(self, redis: Redis, blobs: Blobs) -> None:
        self._deadlines, self._blobs = Deadlines(redis, ORPHANS), blobs

    @contextmanager
    def draft(self, folder: str) -> Iterator[None]:
        """Write in here, and `keep` the folder in the transaction that gives it a record."""
        self._deadlines.set(folder, DRAFT_SECONDS)
        try:
            yield
        except (SaliqError, OSError):  # After a Redis error it may have been kept after all.
            self.clear(folder)
            raise

    def keep(self, pipe: Pipeline, folder: str) -> None:
        self._deadlines.remove(folder, pipe)

    def discard(self, pipe: Pipeline, folder: str) -> None:
        """Note the folder, in the transaction that disowns it. `clear` is to follow that."""
        self._deadlines.set(folder, RETRY_SECONDS, pipe)

    def clear(self, folder: str) -> None:
        try:
            self._blobs.delete_folder(folder)
        except SaliqError:  # It stays noted, for `sweep`.
            self._deadlines.set(folder, RETRY_SECONDS)
        else:
            self._deadlines.remove(folder)

    def noted(self) -> set[str]:
        return set(self._deadlines.names())

    def sweep(self) -> None:
        """Clear the folders that are due, even if another process has begun to."""
        for folder in self._deadlines.due():
            self.clear(folder)
