"""What a worker's threads tell its models and its watchdog: whose work runs, and since when."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

OWNER: ContextVar[str] = ContextVar("owner", default="")
"""This says whose explanation a thread runs. Owners get equal shares of a model's batches."""

_STARTS: dict[object, float] = {}


@contextmanager
def timed_call() -> Iterator[None]:
    """Surround a call into a model that runs in this process."""
    call = object()
    _STARTS[call] = monotonic()
    try:
        yield
    finally:
        del _STARTS[call]


def longest_call() -> float:
    """Return for how many seconds the oldest unfinished call has run, or 0 if there is none."""
    starts = _STARTS.copy().values()
    return monotonic() - min(starts) if starts else 0
