"""Working on several images at once, so that the model has a batch while a map is being solved."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from itertools import islice
from threading import Event
from typing import TypeVar

from saliq.interruption import interruptible, result_of
from saliq.measurement.measure import Monitor
from saliq.measurement.sources import Source

Item = TypeVar("Item")
Value = TypeVar("Value")

AT_ONCE = {"cpu": 2, "cuda": 16}


class _Stopped(BaseException):
    """Like Ctrl-C, this passes the handlers that would take it for a fault of one image."""


def suitable_at_once(source: Source | None) -> int:
    """Only an ONNX file is shared. A user's code runs in its own thread, and a URL has limits."""
    return AT_ONCE[source.device or "cpu"] if source and source.sha256 else 1


def map_in_threads(
    work: Callable[[Item, Monitor], Value], items: Sequence[Item], at_once: int, monitor: Monitor
) -> list[Value]:
    """Return the work's values in order. The first error is raised, and stops the other threads.

    `monitor` gets the share of all the work, and only ever in the caller's thread.
    """
    values: list[Value] = []
    if at_once == 1:
        for item in items:
            values.append(work(item, lambda share: monitor((len(values) + share) / len(items))))
            monitor(len(values) / len(items))
        return values

    stopping, shares = Event(), [0.0] * len(items)

    def check() -> None:
        if stopping.is_set():
            raise _Stopped

    def advance(number: int, share: float) -> None:
        check()
        shares[number] = max(shares[number], share)

    def run(number: int) -> Value:
        with interruptible(check):
            check()
            return work(items[number], partial(advance, number))

    def report() -> None:
        under_way = shares[len(values) : len(values) + 2 * at_once]
        monitor((len(values) + sum(under_way)) / len(items))

    with ThreadPoolExecutor(at_once) as pool:
        started: Iterator[Future[Value]]
        started = (pool.submit(copy_context().run, run, number) for number in range(len(items)))
        try:
            ahead = deque(islice(started, 2 * at_once))
            while ahead:
                values.append(result_of(ahead.popleft(), report))
                ahead.extend(islice(started, 1))
                report()
        finally:
            stopping.set()
    return values
