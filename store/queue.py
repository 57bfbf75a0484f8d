"""The one RQ queue. A worker that listens on several could lose a job in a crash."""

from time import monotonic
from typing import Any

from redis import Redis
from redis.client import Pipeline
from rq import Queue, Retry, Worker
from rq.results import Result
from rq.serializers import JSONSerializer

from schemas.errors import Cause, SaliqError

RETRIES = 2
"""Jobs report their own failures, so only a job whose worker died is tried again."""
WORKER_WAIT_SECONDS = 10
REPLY_WAIT_SECONDS = 600


class JobQueue:
    def __init__(self, redis: Redis) -> None:
        self.rq = Queue("saliq", redis, serializer=JSONSerializer, default_timeout=-1)

    def add(self, job: str, *args: str, pipeline: Pipeline, first: bool = False) -> None:
        """Enqueue a function of `workers.jobs` as part of the pipeline's transaction."""
        self.rq.enqueue_call(
            f"workers.jobs.{job}",
            args,
            result_ttl=0,
            failure_ttl=86400,
            retry=Retry(RETRIES, enqueue_at_front=True),
            at_front=first,
            pipeline=pipeline,
        )

    def ask(self, job: str, *args: str) -> Any:
        """Run a job ahead of the others and wait for its value. None means that it crashed."""
        asked = self.rq.enqueue_call(
            f"workers.jobs.{job}", args, result_ttl=60, failure_ttl=60, at_front=True
        )
        start = monotonic()
        while (result := asked.latest_result(timeout=1)) is None:
            limit = REPLY_WAIT_SECONDS if self.workers() else WORKER_WAIT_SECONDS
            if monotonic() - start > limit:
                asked.delete()
                raise SaliqError(
                    Cause.UNAVAILABLE, f"No worker answered in {limit} s. Start or add one."
                )
        return result.return_value if result.type == Result.Type.SUCCESSFUL else None

    def workers(self) -> dict[str, str | None]:
        """The host of each worker, by name, that has been heard from in the last minute or so."""
        return {w.name: w.hostname for w in Worker.all(queue=self.rq, serializer=JSONSerializer)}
