"""The RQ worker: it keeps models warm, and holds its job on a short lease."""

from contextlib import suppress
from threading import Event, Thread
from typing import Any

from redis import RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import AbandonedJobError
from rq.job import Job
from rq.serializers import JSONSerializer

from schemas.errors import Cause, SaliqError
from schemas.settings import Settings
from store import Store
from workers.blackbox.onnx_session import require_device
from workers.blackbox.warm import WarmModels
from workers.jobs import RUNTIME, Runtime, run_explanation

LEASE_SECONDS = 12
HEARTBEAT_SECONDS = 3


class Worker(SimpleWorker):
    """RQ's forking worker would lose the models after each job; its simple one never renews."""

    def __init__(self, store: Store) -> None:
        super().__init__(
            [store.queue.rq],
            connection=store.redis,
            serializer=JSONSerializer,
            worker_ttl=15 + HEARTBEAT_SECONDS,  # RQ waits for a job for 15 s less than this.
            maintenance_interval=HEARTBEAT_SECONDS,
            exception_handlers=[self._give_up],
        )
        self._store = store

    def stopping(self) -> bool:
        return bool(self._stop_requested)

    def get_heartbeat_ttl(self, job: Job, working_time: float = 0.0) -> int:
        return LEASE_SECONDS

    def execute_job(self, job: Job, queue: Queue) -> None:
        done = Event()

        def renew() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                for execution in list(self.executions.values()):
                    with suppress(RedisError):
                        self.maintain_heartbeats(job, execution)

        Thread(target=renew, daemon=True).start()
        try:
            super().execute_job(job, queue)
        finally:
            done.set()

    def _give_up(self, job: Job, kind: type[BaseException], *_: Any) -> None:
        if kind is AbandonedJobError and job.func is run_explanation and not job.retries_left:
            detail = "Every worker that took this explanation died, perhaps for lack of memory."
            self._store.explanations.fail(job.args[0], SaliqError(Cause.MODEL_FAILED, detail))


def work(settings: Settings) -> None:
    """Take jobs until SIGINT or SIGTERM, which hand a running explanation back to the queue."""
    require_device(settings.device)
    store = Store(settings)
    worker = Worker(store)
    RUNTIME.set(Runtime(settings, store, WarmModels(settings.warm_models), worker.stopping))
    worker.work(logging_level="WARNING")
