"""Reading and following an explanation from an event loop. Waiting holds no thread."""

from collections.abc import AsyncGenerator, Callable

from redis.asyncio import BlockingConnectionPool, Redis

from schemas.explanations import Explanation
from store.entries import Entry, record_key


class Changes:
    def __init__(self, url: str) -> None:
        self._url = url
        self._redis = Redis.from_pool(BlockingConnectionPool.from_url(url, max_connections=64))

    async def find(self, explanation_id: str) -> Entry | None:
        return Entry.read(await self._redis.hgetall(record_key(explanation_id)))

    async def follow(
        self, explanation_id: str, stopping: Callable[[], bool]
    ) -> AsyncGenerator[Explanation]:
        """The record now and after each change, until it ends or is erased."""
        async with Redis.from_url(self._url) as redis, redis.pubsub() as channel:
            await channel.subscribe(record_key(explanation_id))
            seen = None
            while not stopping() and (entry := await self.find(explanation_id)):
                if entry.explanation != seen:
                    yield (seen := entry.explanation)
                if entry.explanation.ended:
                    return
                # The subscription's own confirmation wakes this too, so no change slips by.
                await channel.get_message(timeout=1)
