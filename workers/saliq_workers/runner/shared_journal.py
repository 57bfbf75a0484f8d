"""A journal in Redis: it outlives its worker, and idle workers can help to fill it.

A helper runs the same measurement. Each trial goes to whoever takes its number from a counter, and
the others pass over it. Then the owner replays the whole journal in order, so the map is the one
that it would have made alone.
"""

from collections.abc import Callable
from io import BytesIO
from time import sleep
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saliq.measurement.journal import SAMPLER, Journal
from saliq_store import Store
from saliq_store.entries import Lease


class Interrupted(Exception):
    """The work is no longer ours, or no longer wanted."""


class SharedJournal(Journal):
    def __init__(
        self, store: Store, lease: Lease, device: str | None, *, helping: bool = False
    ) -> None:
        """Scores from another version's trials are ignored, and so are another kind of device's.

        A record names one device, so a job that moves to another kind starts again there.
        """
        self._prefix = f"{SAMPLER}:{device} "
        self._store, self._lease, self._helping = store, lease, helping
        self._unsaved: set[str] = set()
        self._passed: list[str] = []
        self._next = 0
        """The first trial that has not come up."""
        self._taken: int | None = -1 if helping else None
        """The last number from the counter, while the trials are shared."""
        self._gathered = False
        self._absorb(store.journals.load(lease.id))

    def __setitem__(self, name: str, scores: NDArray[Any]) -> None:
        super().__setitem__(name, scores)
        self._unsaved.add(name)

    def save(self) -> None:
        scores = {self._prefix + name: _packed(self[name]) for name in self._unsaved}
        if not self._store.journals.save(self._lease, scores):
            raise Interrupted
        self._unsaved.clear()

    def share(self) -> bool:
        """Open the coming trials to helpers, unless it is too late for that."""
        if self._taken is None and not self._gathered:
            self._store.journals.share(self._lease, self._next)
            self._taken = -1
        return not self._gathered

    def claim(self, number: int) -> bool:
        self._next = number + 1
        while self._taken is not None and self._taken < number:
            self._taken = self._store.journals.take(self._lease)
            if self._taken is None:
                raise Interrupted
        if self._taken in (None, number):
            return True
        self._passed.append(str(number))
        return False

    def gather(self, monitor: Callable[[], None]) -> bool:
        """What a lost helper had taken is missing afterwards, and so is scored in the replay."""
        if self._helping:
            self.save()
            raise Interrupted
        passed, self._passed, self._taken, self._gathered = self._passed, [], None, True
        helped = True
        while helped and (missing := [self._prefix + name for name in passed if name not in self]):
            helped = bool(
                self._store.journals.helpers(self._lease) & {*self._store.queue.workers()}
            )
            self._absorb(self._store.journals.fetch(self._lease.id, missing))
            monitor()
            sleep(0.01)
        return bool(passed)

    def _absorb(self, saved: dict[str, bytes]) -> None:
        for name, data in saved.items():
            if name.startswith(self._prefix):
                self.update({name.removeprefix(self._prefix): np.load(BytesIO(data))})


def _packed(scores: NDArray[Any]) -> bytes:
    file = BytesIO()
    np.save(file, scores, allow_pickle=False)
    return file.getvalue()
