"""What every worker does on the side, however long its jobs take."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from threading import Event, Thread
from time import monotonic
from typing import Protocol

from redis import RedisError

from saliq_schemas.settings import Settings
from saliq_store import Store
from saliq_store.erasures import rewrite_log
from saliq_workers.webhooks import Courier

log = logging.getLogger(__name__)

STRAYS_SECONDS = 60


class Beating(Protocol):
    def beat(self) -> None: ...
    def clean_registries(self) -> None: ...


class Maintenance:
    def __init__(self, settings: Settings, store: Store, worker: Beating) -> None:
        self._settings, self._store, self._worker = settings, store, worker
        self._stop, self._audits_due, self._strays_due = Event(), 0.0, 0.0
        self._heard = self._steady_since = monotonic()
        self._threads = [
            Thread(target=asyncio.run, args=[self._repeat(task, seconds)], daemon=True)
            for task, seconds in (
                (partial(asyncio.to_thread, self._beat), settings.lease_seconds / 6),
                (partial(asyncio.to_thread, self._tidy_queues), 3),
                (partial(asyncio.to_thread, self._tidy), 1),
                (Courier(store, settings.allow_hosts).dispatch, 0.25),
            )
        ]

    def __enter__(self) -> None:
        for thread in self._threads:
            thread.start()

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._threads[0].join(1)  # So that no last beat follows the worker's leaving.

    def _beat(self) -> None:
        """Renew this worker's heartbeat, and take back the explanations of those that have none."""
        self._worker.beat()
        half_a_lease = self._settings.lease_seconds / 2
        if monotonic() - self._heard > half_a_lease:
            self._steady_since = monotonic()
        self._heard = monotonic()
        # After Redis was away every heartbeat has lapsed, so the living first get time to renew.
        if monotonic() - self._steady_since > half_a_lease:
            self._store.lifecycle.recover()

    def _tidy_queues(self) -> None:
        if monotonic() > self._strays_due:
            self._store.lifecycle.adopt_strays()
            self._store.queue.tidy()
            self._strays_due = monotonic() + STRAYS_SECONDS
        self._worker.clean_registries()

    def _tidy(self) -> None:
        self._store.orphans.sweep()
        if days := self._settings.retention_days:
            while self._store.explanations.expire(days * 86_400) and not self._stop.is_set():
                pass
            if monotonic() > self._audits_due:  # That may read many names, so it is done seldom.
                self._audits_due = monotonic() + min(3600, days * 86_400)
                self._store.audits.expire(days * 86_400)
        rewrite_log(self._store.redis)
        self._store.migration.advance()
        self._store.installation.tidy()

    async def _repeat(self, task: Callable[[], Awaitable[None]], seconds: float) -> None:
        while True:
            try:
                await task()
            except RedisError:
                pass  # The worker's own loop reports that.
            except Exception:
                log.exception("A maintenance task failed.")
            if await asyncio.to_thread(self._stop.wait, seconds):
                return
