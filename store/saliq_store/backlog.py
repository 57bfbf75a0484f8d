"""The explanations that have not ended: each is either waiting in line or leased to a worker.

An RQ job only tells a worker to take whichever is next. So the line has priorities, and losing a
job loses no explanation.
"""

from time import time
from typing import cast
from uuid import uuid4

from redis import Redis
from redis.client import Pipeline

from saliq_schemas.explanations import Priority
from saliq_store.clock import NOW
from saliq_store.deadlines import Deadlines
from saliq_store.entries import RECORD_PREFIX, Entry, Lease
from saliq_store.queue import JobQueue

WAITING = "saliq:waiting"
SPAN = 1e10
OFFSETS: dict[Priority, float] = {"interactive": 0, "batch": SPAN}
"""These are added to the time of submission, to give the place in line."""

CLAIM = f"""{NOW}
local id = redis.call('ZPOPMIN', KEYS[1])[1]
if not id then return false end
redis.call('ZADD', KEYS[2], now + ARGV[2], id .. ' ' .. ARGV[1])
redis.call('HSET', '{RECORD_PREFIX}' .. id, 'holder', ARGV[1])
return id"""


def unfinished_key(owner: str) -> str:
    return f"saliq:unfinished:{owner}"


class Backlog:
    def __init__(self, redis: Redis, queue: JobQueue) -> None:
        self._redis, self._queue = redis, queue
        self.leases = Deadlines(redis, "saliq:leases")

    def add(self, pipe: Pipeline, entry: Entry) -> None:
        """Put an explanation in line. One that comes back gets its old place."""
        explanation = entry.explanation
        offset = OFFSETS[explanation.request.priority or "batch"]
        place = explanation.created_at.timestamp() + offset
        self.leases.remove(entry.lease.name, pipe)
        pipe.zadd(WAITING, {entry.id: place})
        pipe.sadd(unfinished_key(entry.owner), entry.id)
        self._queue.add("take_next", pipeline=pipe)

    def remove(self, pipe: Pipeline, entry: Entry) -> None:
        self.leases.remove(entry.lease.name, pipe)
        pipe.zrem(WAITING, entry.id)
        pipe.srem(unfinished_key(entry.owner), entry.id)

    def claim(self, seconds: float) -> Lease | None:
        """Lease the first in line for that many seconds, if there is one."""
        holder = uuid4().hex
        claimed = self._redis.eval(CLAIM, 2, WAITING, self.leases.key, holder, 1000 * seconds)
        return Lease(cast(bytes, claimed).decode(), holder) if claimed else None

    def lapsed(self) -> list[Lease]:
        return [Lease(*name.split()) for name in self.leases.due()]

    def replace_lost_jobs(self) -> None:
        """Add jobs for those in line, since a worker may die between taking a job and claiming.

        A job too many does no harm.
        """
        with self._redis.pipeline() as pipe:
            pipe.zcard(WAITING)
            pipe.llen(self._queue.rq.key)
            waiting, jobs = pipe.execute()
            pipe.multi()
            for _ in range(min(100, waiting - jobs)):
                self._queue.add("take_next", pipeline=pipe)
            pipe.execute()

    def unfinished(self, owner: str) -> int:
        return self._redis.scard(unfinished_key(owner))

    def depth(self, priority: Priority | None = None) -> int:
        if priority is None:
            return self._redis.zcard(WAITING)
        return self._redis.zcount(WAITING, OFFSETS[priority], OFFSETS[priority] + SPAN)

    def age(self, priority: Priority) -> float:
        """Return the seconds since the first in line was submitted, or 0."""
        low = OFFSETS[priority]
        first = self._redis.zrangebyscore(WAITING, low, low + SPAN, 0, 1, withscores=True)
        return max(0, time() - float(first[0][1]) + low) if first else 0
