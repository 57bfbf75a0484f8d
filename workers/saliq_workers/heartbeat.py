"""A worker's heartbeat: it renews its own lease, and takes back those of dead workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from socket import gethostname
from time import monotonic
from uuid import uuid4

from saliq_store import Store
from saliq_store.entries import Lease


class Heartbeat:
    def __init__(self, store: Store, seconds: float) -> None:
        self._store, self._seconds = store, seconds
        self._lease: Lease | None = None
        self._heard = self._steady_since = monotonic()
        self.name = f"{uuid4().hex}@{gethostname()}"
        self.interval = seconds / 6

    @contextmanager
    def claim(self) -> Iterator[Lease | None]:
        self._lease = self._store.backlog.claim(self._seconds)
        try:
            yield self._lease
        finally:
            self._lease = None

    def beat(self) -> None:
        self._store.queue.heartbeats.set(self.name, self._seconds)
        if lease := self._lease:
            self._store.backlog.leases.renew(lease.name, self._seconds)
        if monotonic() - self._heard > self._seconds / 2:
            self._steady_since = monotonic()
        self._heard = monotonic()
        # After Redis was away every lease has lapsed, so the living first get time to renew.
        if monotonic() - self._steady_since > self._seconds / 2:
            self._store.lifecycle.recover()
            self._store.backlog.replace_lost_jobs()
            for name in self._store.queue.heartbeats.due():
                self._store.queue.forget(name)

    def leave(self) -> None:
        self._store.queue.forget(self.name)
