"""What is erased stays in Redis's append-only log until that is rewritten."""

from redis import Redis, ResponseError
from redis.client import Pipeline

ERASED, REWRITTEN = "saliq:erased", "saliq:rewritten"
REWRITE_SECONDS = 3600


def note_erasure(pipe: Pipeline) -> None:
    pipe.set(ERASED, 1)


def rewrite_log(redis: Redis) -> None:
    """Rewrite the log if anything has been erased, but at most once an hour."""
    if redis.exists(ERASED) and redis.set(REWRITTEN, 1, nx=True, ex=REWRITE_SECONDS):
        redis.delete(ERASED)
        try:
            redis.bgrewriteaof()
        except ResponseError:  # One is under way, or a managed server forbids it.
            redis.set(ERASED, 1)
