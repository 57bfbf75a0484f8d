"""The scores of running explanations, and the workers that help to get them.

Every write names a lease, and does nothing once that is over. So nothing outlives its explanation.
"""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, cast

from redis import Redis
from redis.client import Pipeline

from saliq_store.entries import Lease, record_key

HELD = "if redis.call('HGET', KEYS[1], 'holder') ~= ARGV[1] then return false end"
SAVE = f"""{HELD}
for i = 2, #ARGV, 2 do redis.call('HSET', KEYS[2], ARGV[i], ARGV[i + 1]) end
return 1"""
TAKE = f"{HELD} return redis.call('HINCRBY', KEYS[2], 'next', 1) - 1"


def _scores(explanation_id: str) -> str:
    return f"saliq:journal:{explanation_id}"


def _crew(explanation_id: str) -> str:
    """Name the hash that has `next`, the first trial not taken, and a field for each helper."""
    return f"saliq:crew:{explanation_id}"


class Journals:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def load(self, explanation_id: str) -> dict[str, bytes]:
        saved = cast(dict[bytes, bytes], self._redis.hgetall(_scores(explanation_id)))
        return {name.decode(): data for name, data in saved.items()}

    def fetch(self, explanation_id: str, names: list[str]) -> dict[str, bytes]:
        saved = cast(list[bytes | None], self._redis.hmget(_scores(explanation_id), names))
        return {name: data for name, data in zip(names, saved, strict=True) if data}

    def save(self, lease: Lease, scores: Mapping[str, bytes]) -> bool:
        """Add the scores to the journal, and return False if the lease is over."""
        return bool(self._run(SAVE, _scores(lease.id), lease, chain(*scores.items())))

    def share(self, lease: Lease, first: int) -> None:
        """Open the trials from number `first` on to helpers."""
        self._run(SAVE, _crew(lease.id), lease, ["next", first])

    def take(self, lease: Lease) -> int | None:
        """Return the number of a trial that is the caller's alone, or None if the lease is over."""
        return cast(int | None, self._run(TAKE, _crew(lease.id), lease))

    def join(self, lease: Lease, worker: str) -> bool:
        return bool(self._run(SAVE, _crew(lease.id), lease, [worker, ""]))

    def leave(self, lease: Lease, worker: str) -> None:
        self._redis.hdel(_crew(lease.id), worker)

    def helpers(self, lease: Lease) -> set[str]:
        names = cast(list[bytes], self._redis.hkeys(_crew(lease.id)))
        return {name.decode() for name in names} - {"next"}

    def disband(self, pipe: Pipeline, explanation_id: str) -> None:
        pipe.delete(_crew(explanation_id))

    def delete(self, pipe: Pipeline, explanation_id: str) -> None:
        pipe.delete(_scores(explanation_id), _crew(explanation_id))

    def _run(self, script: str, key: str, lease: Lease, arguments: Iterable[Any] = ()) -> Any:
        return self._redis.eval(script, 2, record_key(lease.id), key, lease.holder, *arguments)
