"""The gate's measurements: they run one at a time, for as long as someone asks after them."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Lock
from time import monotonic

from schemas.errors import Cause, SaliqError
from schemas.gate import MeasurementState, Release
from service.gate.releases import Admitted, Releaser

log = logging.getLogger(__name__)

FORGET_SECONDS = 60
MOST_PENDING = 256


class _Dropped(Exception):
    """Canceled, or nobody has asked after it for too long."""


@dataclass
class Entry:
    id: str
    done: Future[Release] = field(init=False)
    progress: float = 0.0
    asked: float = field(default_factory=monotonic)
    canceled: bool = False

    @property
    def dropped(self) -> bool:
        self.canceled |= monotonic() - self.asked > FORGET_SECONDS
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
    def __init__(self, releaser: Releaser) -> None:
        self._releaser = releaser
        self._runner = ThreadPoolExecutor(1)
        self._entries: dict[tuple[str, str], Entry] = {}
        self._lock = Lock()

    def start(self, request: Admitted) -> Entry:
        """A repeat joins the measurement that is under way."""
        with self._lock:
            self._entries = {name: e for name, e in self._entries.items() if not e.dropped}
            entry = self._entries.get((request.key, request.id))
            if entry is None or entry.done.done():
                if sum(not e.done.done() for e in self._entries.values()) >= MOST_PENDING:
                    raise SaliqError(Cause.UNAVAILABLE, "The gate is busy. Try again later.")
                entry = self._entries[request.key, request.id] = Entry(request.id)
                entry.done = self._runner.submit(self._run, request, entry)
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
        for entry in self._entries.values():
            entry.canceled = True
        self._runner.shutdown(wait=False)

    def _run(self, request: Admitted, entry: Entry) -> Release:
        entry.monitor(0)
        try:
            return self._releaser.release(request, entry.monitor)
        except (SaliqError, _Dropped):
            raise
        except Exception:
            log.exception("Measurement %s failed", request.id)
            raise SaliqError(Cause.INTERNAL_ERROR, "The gate's owner has the details.") from None


def _not_found() -> SaliqError:
    return SaliqError(Cause.NOT_FOUND, "There is no such measurement. Submit it again.")
