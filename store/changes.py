"""Following an explanation as it changes."""

import asyncio
from collections.abc import AsyncGenerator

from redis.asyncio import Redis

from schemas.explanations import Explanation
from store import Store
from store.explanations import record_key


async def follow(store: Store, explanation_id: str) -> AsyncGenerator[Explanation]:
    """The record now and after each change, until it ends or is erased. Waiting holds no thread."""
    async with Redis.from_url(store.redis_url) as redis, redis.pubsub() as channel:
        await channel.subscribe(record_key(explanation_id))
        seen = None
        while current := await asyncio.to_thread(store.explanations.find, explanation_id):
            if current != seen:
                yield (seen := current)
            if current.ended:
                return
            # The subscription's own confirmation wakes this too, so no change slips in before it.
            await channel.get_message(timeout=2)
