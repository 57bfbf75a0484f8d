"""A runner's sign of life. It stops while a call into a model does not return."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, sleep

SLOW_SECONDS = 1


class Watchdog:
    def __init__(self) -> None:
        self._entered: list[float] = []

    @contextmanager
    def in_model(self) -> Iterator[None]:
        self._entered.append(start := monotonic())
        try:
            yield
        finally:
            self._entered.remove(start)

    def beats(self) -> bool:
        return all(monotonic() - start < SLOW_SECONDS for start in self._entered.copy())

    def drained(self, seconds: float) -> bool:
        """Wait up to that long for every call to return."""
        deadline = monotonic() + seconds
        while self._entered and monotonic() < deadline:
            sleep(0.005)
        return not self._entered
