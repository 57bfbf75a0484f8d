"""The gate's queue. Measurements run one at a time, and stop if nobody polls for them."""

import logging
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Condition, Thread
from time import monotonic

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.gate import MeasurementState, Release
from saliq_service.gate.releases import Admitted, Releaser

log = logging.getLogger(__name__)

FORGET_SECONDS = 60
MOST_WAITING = 64
"""Each key may have this many measurements waiting."""


class _Dropped(Exception):
    """The measurement was canceled, or nobody has asked after it for too long."""


@dataclass
class Entry:
    id: str
    done: Future[Release] = field(default_factory=Future)
    progress: float = 0.0
    asked: float = field(default_factory=monotonic)
    canceled: bool = False

    @property
    def dropped(self) -> bool:
        if monotonic() - self.asked > FORGET_SECONDS:
            self.canceled = True
        return self.canceled

    def monitor(self, progress: float) -> None:
        if self.dropped:
            raise _Dropped
        self.progress = round(progress, 2)

    def state(self) -> MeasurementState:
        state = MeasurementState(id=self.id, progress=self.progress)
        if self.done.done():
            try:
                state.release = self.done.result()
            except SaliqError as error:
                state.error = error.problem()
            except _Dropped:
                raise _not_found() from None
        return state


class Measurements:
    """Keys take turns, and each run of the model is paid for from a key's quota."""

    def __init__(self, releaser: Releaser) -> None:
        self._releaser, self._ledger = releaser, releaser.ledger
        self._entries: dict[tuple[str, str], Entry] = {}
        self._waiting: list[tuple[Admitted, Entry]] = []
        self._last_turn: dict[str, float] = {}
        self._lock, self._closed = Condition(), False
        Thread(target=self._work).start()

    def start(self, request: Admitted) -> Entry:
        """A repeat joins the measurement that is under way, or gets the release that was kept."""
        with self._lock:
            self._forget_dropped()
            entry = self._entries.get((request.key, request.id))
            if entry is None or entry.done.done():
                entry = self._entries[request.key, request.id] = self._enter(request)
            entry.asked = monotonic()
            return entry

    def get(self, key: str, measurement_id: str) -> Entry:
        with self._lock:
            entry = self._entries.get((key, measurement_id))
            if entry is None or entry.dropped:
                raise _not_found()
            entry.asked = monotonic()
            return entry

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for entry in self._entries.values():
                entry.canceled = True
            self._lock.notify()

    def _enter(self, request: Admitted) -> Entry:
        entry = Entry(request.id)
        entry.done.set_running_or_notify_cancel()  # A poll that is cut short cannot cancel it now.
        if kept := self._releaser.kept(request):
            entry.progress = 1
            entry.done.set_result(kept)
            return entry
        if sum(other.key == request.key for other, _ in self._waiting) >= MOST_WAITING:
            raise SaliqError(
                Cause.TOO_MANY_REQUESTS,
                f"This key has {MOST_WAITING} measurements waiting. Try again later.",
            )
        self._ledger.charge(request.key, request.id)
        self._waiting.append((request, entry))
        self._lock.notify()
        return entry

    def _forget_dropped(self) -> None:
        self._entries = {name: e for name, e in self._entries.items() if not e.dropped}
        self._waiting = [(request, e) for request, e in self._waiting if not e.dropped]

    def _work(self) -> None:
        while turn := self._next():
            request, entry = turn
            try:
                entry.done.set_result(self._run(request, entry))
            except (SaliqError, _Dropped) as error:
                entry.done.set_exception(error)
            except Exception:
                log.exception("Measurement %s failed", request.id)
                entry.done.set_exception(
                    SaliqError(Cause.INTERNAL_ERROR, "The gate's owner has the details.")
                )

    def _next(self) -> tuple[Admitted, Entry] | None:
        """Take the oldest request of the key that has waited longest, or None once closed."""
        with self._lock:
            self._lock.wait_for(lambda: self._waiting or self._closed)
            if self._closed:
                return None
            turns = [self._last_turn.get(request.key, 0) for request, _ in self._waiting]
            request, entry = self._waiting.pop(turns.index(min(turns)))
            self._last_turn[request.key] = monotonic()
            return request, entry

    def _run(self, request: Admitted, entry: Entry) -> Release:
        entry.monitor(0)
        # An earlier run of the same request may have ended, either way, while this one waited.
        if kept := self._releaser.kept(request):
            return kept
        self._ledger.charge(request.key, request.id)
        try:
            return self._releaser.release(request, entry.monitor)
        except Exception:
            if not self._closed:  # The caller does not pay for the owner's restart.
                self._ledger.use_up(request.key, request.id)
            raise


def _not_found() -> SaliqError:
    return SaliqError(Cause.NOT_FOUND, "There is no such measurement. Submit it again.")
