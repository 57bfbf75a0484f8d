"""Keeping BLAS on one thread while saliq computes, and no longer.

Each core already has a batch, and BLAS's own threads would spin beside it. They would also add up
in another order, and a search can take another path after one rounding error.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController


class _Limit:
    """The limit belongs to the process, so it holds for as long as any thread asks for it."""

    def __init__(self) -> None:
        self._lock, self._holders = Lock(), 0
        self._applied: Any = None

    @contextmanager
    def changed_by(self, holders: int) -> Iterator[None]:
        self._add(holders)
        try:
            yield
        finally:
            self._add(-holders)

    def _add(self, holders: int) -> None:
        with self._lock:
            self._holders += holders
            if self._holders > 0 and self._applied is None:
                self._applied = _libraries().limit(limits=1)
            elif self._holders <= 0 and self._applied is not None:
                self._applied.restore_original_limits()
                self._applied = None
            else:
                return
            # threadpoolctl ignores all other threads until this one has left such a block.
            with _libraries().limit(limits=None):
                pass


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


_LIMIT = _Limit()


@contextmanager
def single_threaded() -> Iterator[None]:
    with _LIMIT.changed_by(1):
        yield


@contextmanager
def as_the_user_set_it() -> Iterator[None]:
    """Lift the limit around a call into the user's own code."""
    with _LIMIT.changed_by(-1):
        yield
