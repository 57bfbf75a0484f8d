"""Keys take turns at the API's own work, so that one key's requests cannot hold up another's.

Each kind of work has a *lane*, which serves only so many requests at once. A request that is being
served has a *turn*. One that waits for its turn holds no thread.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Literal, TypeVar

import anyio
from starlette.requests import ClientDisconnect, Request

from saliq_schemas.errors import SaliqError

Value = TypeVar("Value")
Lane = Literal["uploads", "large uploads", "reading", "drawing", "solving", "gathering"]

WIDTHS: dict[Lane, tuple[int, int]] = {
    "uploads": (2, 8),
    "large uploads": (1, 1),
    "reading": (4, 16),
    "drawing": (1, 4),
    "solving": (1, 2),
    "gathering": (2, 6),
}
"""A lane serves this many requests at once: of one key, and in all."""


class Lanes:
    def __init__(self) -> None:
        self._of_all = {lane: asyncio.Semaphore(in_all) for lane, (_, in_all) in WIDTHS.items()}
        self._of_key: dict[str, dict[Lane, asyncio.Semaphore]] = defaultdict(
            lambda: {lane: asyncio.Semaphore(each) for lane, (each, _) in WIDTHS.items()}
        )

    @asynccontextmanager
    async def turn(self, lane: Lane, key: str) -> AsyncIterator[None]:
        """Wait behind the key's own requests first, so that few of them are ahead of another's."""
        async with self._of_key[key][lane], self._of_all[lane]:
            yield


async def in_thread(work: Callable[..., Value], *arguments: object) -> Value:
    """Call a function, without taking one of the 40 threads that the quick routes share."""
    return await anyio.to_thread.run_sync(work, *arguments, limiter=anyio.CapacityLimiter(1))


@asynccontextmanager
async def while_connected(request: Request) -> AsyncIterator[None]:
    """Cancel the block if the caller hangs up. The request's body must have been read, if needed.

    A thread runs to its end even so, and keeps its turn until then.
    """

    async def watch() -> None:
        with suppress(SaliqError):  # The key has been revoked.
            while (await request.receive())["type"] != "http.disconnect":
                pass
        scope.cancel()

    with anyio.CancelScope() as scope:
        watching = asyncio.create_task(watch())
        try:
            yield
        finally:
            watching.cancel()
    if scope.cancelled_caught:
        raise ClientDisconnect
