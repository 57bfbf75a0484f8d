"""Showing how far long work has come, in a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = bool | Callable[[float], None] | None
"""True or False shows or hides a bar, and None shows it to a person. A function gets the share."""

QUICK_SECONDS = 0.5
"""Work that ends sooner than this shows no bar."""
FORMAT = "{desc} {percentage:3.0f}% {bar} {elapsed}, {remaining} left"


@contextmanager
def reporting(progress: Progress, title: str) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the share of the work that is done, from 0 to 1."""
    if callable(progress):
        yield progress
    elif progress or (progress is None and _watched()):
        from tqdm import tqdm

        with tqdm(desc=title, total=1, bar_format=FORMAT, delay=QUICK_SECONDS, leave=False) as bar:

            def advance(share: float) -> None:
                bar.update(min(share, 1) - bar.n)

            yield advance
    else:
        yield lambda _: None


def between(monitor: Callable[[float], None], start: float, end: float) -> Callable[[float], None]:
    """Return the monitor for a stage that takes the work from one share to another."""
    return lambda share: monitor(start + share * (end - start))


def _watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or bool(sys.stderr and sys.stderr.isatty())
