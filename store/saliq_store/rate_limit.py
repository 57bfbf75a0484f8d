"""An endpoint's limits on concurrency and rate, held across all workers."""

from hashlib import sha256

from redis import Redis

from saliq_schemas.models import ModelSpec
from saliq_store.clock import NOW

# KEYS: the tickets in flight, scored by when they lapse; the time before which nothing may go.
TAKE = f"""{NOW}
local wait = (redis.call('GET', KEYS[2]) or 0) - now
if wait > 0 then return math.ceil(wait) end
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 5 end
redis.call('ZADD', KEYS[1], now + ARGV[3], ARGV[1])
redis.call('PEXPIRE', KEYS[1], 3600000)
if tonumber(ARGV[4]) > 0 then
    redis.call('SET', KEYS[2], string.format('%f', now + ARGV[4]), 'PX', math.ceil(ARGV[4]) + 1)
end
return 0"""
PAUSE = f"""{NOW}
if now + ARGV[1] > tonumber(redis.call('GET', KEYS[2]) or 0) then
    redis.call('SET', KEYS[2], string.format('%f', now + ARGV[1]), 'PX', math.ceil(ARGV[1]) + 1)
end"""


class SharedRateLimit:
    """A limit under which all callers of one URL count together. A dead worker's ticket lapses."""

    def __init__(self, redis: Redis, url: str, spec: ModelSpec) -> None:
        name = f"saliq:endpoint:{sha256(url.encode()).hexdigest()}"
        self._redis, self._keys = redis, [f"{name}:turns", f"{name}:next"]
        self._take, self._pause = redis.register_script(TAKE), redis.register_script(PAUSE)
        lease, interval = 2000 * spec.request_timeout, 1000 / spec.rate if spec.rate else 0
        self._limits = spec.request_limit, lease, interval

    def take(self, ticket: str) -> float:
        return float(self._take(self._keys, [ticket, *self._limits])) / 1000

    def give_back(self, ticket: str) -> None:
        self._redis.zrem(self._keys[0], ticket)

    def pause(self, seconds: float) -> None:
        self._pause(self._keys, [1000 * seconds])
