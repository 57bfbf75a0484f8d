"""Calling a function in a process of its own.

Unlike a thread, a process can be stopped, shares no interpreter lock with the event loop, and gives
all its memory back. It takes most of a second to start.
"""

import os
import pickle
import sys
from collections.abc import Callable
from typing import TypeVar, cast

import anyio

from saliq_schemas.errors import SaliqError
from saliq_workers.processes import die_with_parent

Value = TypeVar("Value")

NICENESS = 5
"""The child's priority is lowered, so that the API and any workers get the processor first."""


async def in_child_process(work: Callable[..., Value], *arguments: object) -> Value:
    """Return the function's value, or raise its SaliqError. Cancelling this kills the process."""
    ended = await anyio.run_process(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((work, arguments)),
        check=False,
        start_new_session=True,  # It misses the terminal's Ctrl-C, so the API can finish with it.
    )
    if ended.returncode:
        said = ended.stderr.decode(errors="replace")
        raise RuntimeError(f"A child process ended with the status {ended.returncode}: {said}")
    outcome = pickle.loads(ended.stdout)
    if isinstance(outcome, SaliqError):
        raise outcome
    return cast(Value, outcome)


def _main() -> None:
    die_with_parent()
    os.nice(NICENESS)
    work, arguments = pickle.load(sys.stdin.buffer)
    try:
        outcome = work(*arguments)
    except SaliqError as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
