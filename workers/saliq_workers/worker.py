"""The RQ worker. It outlasts Redis, and never runs a model itself."""

import logging
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from threading import Event, Thread
from typing import Any

from redis import RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import StopRequested
from rq.job import Job
from rq.serializers import JSONSerializer

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.settings import Settings
from saliq_store import Store
from saliq_store.queue import ShortLockQueue
from saliq_workers import jobs, logs
from saliq_workers.heartbeat import Heartbeat
from saliq_workers.jobs import RUNTIME, Runtime
from saliq_workers.maintenance import Maintenance
from saliq_workers.runner.process import Crashed, Runner

log = logging.getLogger(__name__)

RQ_LEASE_SECONDS = 12
RQ_HEARTBEAT_SECONDS = 3


class OwnJob(Job):
    @property
    def func(self) -> Callable[..., Any]:
        """Look the function up by its own name, since a queued job may name an older module."""
        function: Callable[..., Any] = getattr(jobs, (self.func_name or "").rpartition(".")[2])
        return function


class Worker(SimpleWorker):
    """RQ's forking worker would lose the runner after each job; its simple one never renews."""

    max_connection_wait_time = 1.0

    def __init__(self, runtime: Runtime, stopping: Event) -> None:
        super().__init__(
            [runtime.store.queue.rq],
            connection=runtime.store.redis,
            serializer=JSONSerializer,
            job_class=OwnJob,
            queue_class=ShortLockQueue,
            worker_ttl=15 + RQ_HEARTBEAT_SECONDS,  # RQ waits for a job for 15 s less than this.
            maintenance_interval=RQ_HEARTBEAT_SECONDS,
        )
        self._runtime, self._stopping = runtime, stopping

    def subscribe(self) -> None:
        """saliq sends none of RQ's commands."""

    def handle_warm_shutdown_request(self) -> None:
        self._stopping.set()

    def get_heartbeat_ttl(self, job: Job, working_time: float = 0.0) -> int:
        return RQ_LEASE_SECONDS

    def execute_job(self, job: Job, queue: Queue) -> None:
        done = Event()

        def renew() -> None:
            while not done.wait(RQ_HEARTBEAT_SECONDS):
                for execution in list(self.executions.values()):
                    with suppress(RedisError):
                        self.maintain_heartbeats(job, execution)

        Thread(target=renew, daemon=True).start()
        try:
            with self._runtime.store.queue.busy(self._runtime.heartbeat.name):
                super().execute_job(job, queue)
        finally:
            done.set()


def work(settings: Settings) -> None:
    """Take jobs until SIGINT or SIGTERM, which hand a running explanation back to the queue."""
    logs.configure(settings)
    store, stopping = Store(settings), Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    try:
        runner = Runner(settings, stopping.is_set)
    except Crashed:
        if stopping.is_set():
            return
        raise SaliqError(Cause.UNAVAILABLE, "The worker's runner could not start.") from None
    heartbeat = Heartbeat(store, settings.lease_seconds)
    RUNTIME.set(runtime := Runtime(store, runner, heartbeat))
    with closing(runner), Maintenance(settings, store, heartbeat), suppress(StopRequested):
        while not stopping.is_set():
            try:
                Worker(runtime, stopping).work(logging_level="WARNING")
            except RedisError as error:
                log.warning("Redis does not answer: %s", error)
            stopping.wait(1)
    with suppress(RedisError):
        heartbeat.leave()
