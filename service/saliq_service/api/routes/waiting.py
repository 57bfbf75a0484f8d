"""`Prefer: wait=N` (RFC 7240)."""

import asyncio
import re
from contextlib import aclosing, suppress

from fastapi import Request
from redis import RedisError

from saliq_schemas.explanations import Explanation
from saliq_schemas.limits import MAX_WAIT_SECONDS
from saliq_service.api.routes import service_of
from saliq_service.api.service import Service

PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`wait=N` holds the reply for up to N seconds.",
    "schema": {"type": "string"},
    "example": "wait=60",
}


def seconds_to_wait(request: Request) -> int:
    """A request may have several `Prefer` headers. The first `wait` in any of them counts."""
    preferences = ",".join(request.headers.getlist("prefer"))
    wait = re.search(r'(?<![\w-])wait\s*=\s*"?(\d{1,9})', preferences, re.IGNORECASE)
    return min(int(wait[1]), MAX_WAIT_SECONDS) if wait else 0


async def after_wait(request: Request, explanation: Explanation) -> Explanation:
    if seconds := seconds_to_wait(request):
        return await ended_within(await service_of(request), explanation, seconds)
    return explanation


async def ended_within(service: Service, explanation: Explanation, seconds: float) -> Explanation:
    """Return the explanation once it has ended, or as it stands after that many seconds."""
    if not explanation.ended:
        changes = service.follow(explanation.id)
        with suppress(TimeoutError, RedisError):  # Either way the explanation has been accepted.
            async with asyncio.timeout(seconds), aclosing(changes):
                async for change in changes:
                    if isinstance(change, Explanation):
                        explanation = change
    return explanation
