"""Running totals for the metrics. They are in Redis, so every API process reports the same."""

from bisect import bisect_left
from typing import cast

from redis import Redis
from redis.client import Pipeline

from saliq_schemas.errors import TYPE_PREFIX
from saliq_schemas.explanations import Explanation

METRICS = "saliq:tallies"  # Stored data has this name.
BUCKETS = 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, float("inf")


def count(pipe: Pipeline, *name: object, amount: float = 1) -> None:
    """Add to a total. `name` is a metric, followed by its labels."""
    pipe.hincrbyfloat(METRICS, " ".join(map(str, name)), amount)


def count_ended(pipe: Pipeline, ended: Explanation) -> None:
    method = ended.request.method
    count(pipe, "explanations", method, ended.status)
    if ended.error:
        count(pipe, "failures", ended.error.type.removeprefix(TYPE_PREFIX))
    if ended.result and ended.started_at and ended.finished_at:
        count(pipe, "model_calls", method, amount=ended.result.model_calls)
        for metric, label, span in (
            ("wait_seconds", ended.request.priority, ended.started_at - ended.created_at),
            ("run_seconds", method, ended.finished_at - ended.started_at),
        ):
            seconds = max(0, span.total_seconds())
            count(pipe, metric, label, BUCKETS[bisect_left(BUCKETS, seconds)])
            count(pipe, metric, label, "sum", amount=seconds)


def read(redis: Redis) -> dict[tuple[str, ...], float]:
    stored = cast(dict[bytes, bytes], redis.hgetall(METRICS))
    return {tuple(name.decode().split()): float(value) for name, value in stored.items()}
