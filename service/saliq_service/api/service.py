"""What the API's code works with while it serves a request."""

from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from threading import Event
from typing import TypeVar

from saliq_schemas.endpoints import HostRule
from saliq_schemas.explanations import Explanation
from saliq_schemas.previews import PreviewGrid
from saliq_schemas.settings import Settings
from saliq_service.api.access.admission import Admission
from saliq_service.api.lanes import Lane, Lanes, in_thread
from saliq_store import Store

Value = TypeVar("Value")


@dataclass(frozen=True)
class Service:
    store: Store
    settings: Settings
    hosts: HostRule
    stopping: Event
    lanes: Lanes = field(default_factory=Lanes)
    admission: Admission | None = None
    """This belongs to the request that is being served, if it came with a key."""

    def turn(self, lane: Lane) -> AbstractAsyncContextManager[None]:
        """Wait for the key's turn. A signed link counts as the key that made it."""
        return self.lanes.turn(lane, self.admission.sha256 if self.admission else "")

    async def run(self, lane: Lane, work: Callable[..., Value], *arguments: object) -> Value:
        """Call a function in a thread, in the key's turn."""
        async with self.turn(lane):
            return await in_thread(work, *arguments)

    def follow(
        self, explanation_id: str, previews_after: int | None = None
    ) -> AsyncGenerator[Explanation | PreviewGrid]:
        """Yield each change, until the service stops or the request's key no longer works."""
        return self.store.changes.follow(explanation_id, self.must_let_go, previews_after)

    async def must_let_go(self) -> bool:
        """Say whether a waiting request must end, because the service stops or its key has gone.

        In the second case `Admission` sends a 401 in place of whatever the route answers.
        """
        lapsed = self.admission is not None and await self.admission.lapsed()
        return lapsed or self.stopping.is_set()
