"""The RQ worker. It runs several jobs at once, outlasts Redis, and never runs a model itself."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from math import ceil
from socket import gethostname
from threading import Event, Thread
from time import monotonic, sleep
from typing import Any
from uuid import uuid4

from redis import RedisError
from redis.client import Pipeline
from rq import Queue, SimpleWorker, worker_registration
from rq.exceptions import NoSuchJobError
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.suspension import is_suspended
from rq.timeouts import TimerDeathPenalty
from rq.utils import now
from rq.worker import WorkerStatus

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.settings import Settings
from saliq_store import Store
from saliq_store.presence import listen
from saliq_store.queue import NEWS, ShortLockQueue
from saliq_workers import admission, jobs, logs
from saliq_workers.jobs import RUNTIME, Runtime
from saliq_workers.maintenance import Maintenance
from saliq_workers.runner.isolation import Runners

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.5
"""Without any news, a worker looks at the queues this often."""
HEAD_START_SECONDS = 0.01
"""A busy worker leaves a new job to the idle ones for this long."""
QUESTIONS_AT_ONCE = SUMMARIES_AT_ONCE = 4
SUMMARY = "summary"
STOP_SECONDS = 6


class OwnJob(Job):
    @property
    def func(self) -> Callable[..., Any]:
        """Look the function up by its own name, since a queued job may name an older module."""
        function: Callable[..., Any] = getattr(jobs, (self.func_name or "").rpartition(".")[2])
        return function


class Worker(SimpleWorker):
    """RQ performs each job and keeps its books. The loop is ours: RQ's does one job at a time."""

    death_penalty_class = TimerDeathPenalty  # RQ's default works only in the main thread.

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        super().__init__(
            [runtime.store.queue.questions],
            name=runtime.name,
            connection=runtime.store.redis,
            serializer=JSONSerializer,
            job_class=OwnJob,
            queue_class=ShortLockQueue,
            worker_ttl=ceil(settings.lease_seconds),
            prepare_for_work=False,  # That would need Redis to be there already.
        )
        self.hostname, self.pid = gethostname(), os.getpid()
        self.birth_date = self.last_heartbeat = now()
        self._runtime, self._store = runtime, runtime.store
        self._size = settings.at_once or runtime.runners.suitable_at_once()
        self._news = Event()
        self._threads: dict[Thread, str] = {}
        """Each thread has the name of its job's queue, or else builds a `SUMMARY`."""

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        """RQ would add a minute, but the worker's leases last as long as its heartbeat does."""
        super().heartbeat(self.worker_ttl, pipeline)

    def get_heartbeat_ttl(self, job: Job, working_time: float = 0.0) -> int:
        return int(self.worker_ttl)

    def beat(self) -> None:
        """Renew the heartbeats. A worker whose key expired while Redis was away is born again."""
        with self.connection.pipeline() as pipe:
            pipe.hset(self.key, mapping=self.serialize())
            pipe.hsetnx(self.key, "state", WorkerStatus.STARTED)
            worker_registration.register(self, pipe)
            self.heartbeat(pipeline=pipe)
            pipe.execute()
        for execution in list(self.executions.values()):
            self.maintain_heartbeats(execution.job, execution)

    def take_jobs(self) -> None:
        listen(self.connection, lambda: NEWS, self._news.set)
        while not self._runtime.stopping.is_set():
            self._news.clear()
            try:
                if not self._take_jobs_once():
                    self._news.wait(LOOK_SECONDS)
            except RedisError as error:
                log.warning("Redis does not answer: %s", error)
                self._runtime.stopping.wait(1)

    def wait_for_jobs(self, seconds: float) -> None:
        deadline = monotonic() + seconds
        while self._threads and monotonic() < deadline:
            sleep(0.01)

    def _take_jobs_once(self) -> bool:
        queues, runtime = self._store.queue, self._runtime
        resting = monotonic() < runtime.rests_until and runtime.has_peers()
        if resting or is_suspended(self.connection):
            self._report(WorkerStatus.SUSPENDED)
            return False
        self._report(WorkerStatus.BUSY if self._threads else WorkerStatus.IDLE)
        took = self._take_explanation()
        if self._running(queues.questions.name) < QUESTIONS_AT_ONCE:
            took |= self._take_from(queues.questions)
        if self._running(SUMMARY) < SUMMARIES_AT_ONCE:
            took |= self._take_summary()
        return took or (not self._threads and self._take_from(queues.invitations))

    def _running(self, kind: str) -> int:
        return list(self._threads.values()).count(kind)

    def _report(self, state: WorkerStatus) -> None:
        stored = self.connection.hget(self.key, "state")
        if not stored:  # Without a heartbeat, whatever it claimed would be taken back.
            self.beat()
        if stored != state.encode():
            self.set_state(state)

    def _take_explanation(self) -> bool:
        backlog, places = self._store.backlog, self._runtime.places
        if places:
            sleep(HEAD_START_SECONDS)
        holdings = backlog.holdings()
        for each in holdings:  # Redis was away when it was claimed, or when its job ended.
            if each.worker == self.name and each.lease.holder not in places:
                with suppress(SaliqError):
                    self._store.lifecycle.hand_back(each.lease)
        owners, here = [each.owner for each in holdings], list(places.values())
        if not (choice := admission.choose(backlog.waiting(), owners, here, self._size)):
            return False
        line, in_the_way = choice
        if lease := backlog.claim(line, self.name):
            with suppress(NoSuchJobError):
                job = OwnJob.fetch(lease.holder, self.connection, JSONSerializer)
                if in_the_way:
                    in_the_way.leaving = True
                places[job.id] = admission.Place(lease, line)
                self.execute_job(job, self._store.queue.named(line.name))
        return True

    def _take_from(self, queue: Queue) -> bool:
        taken = Queue.dequeue_any([queue], None, self.connection, OwnJob, JSONSerializer)
        if taken:
            self.execute_job(taken[0], queue)
        return bool(taken)

    def _take_summary(self) -> bool:
        if build := self._store.summaries.begin(self.worker_ttl):
            self._start(partial(jobs.summarise, build, self.worker_ttl), SUMMARY)
        return bool(build)

    def execute_job(self, job: Job, queue: Queue) -> None:
        def perform() -> None:
            execution = None
            try:
                self.perform_job(job, queue, execution := self.prepare_execution(job))
            finally:
                self.executions.pop(execution.id if execution else "", None)
                self._runtime.places.pop(job.id, None)

        self._start(perform, queue.name)

    def _start(self, work: Callable[[], None], kind: str) -> None:
        def run() -> None:
            RUNTIME.set(self._runtime)
            try:
                with suppress(RedisError):
                    work()
            finally:
                del self._threads[thread]
                self._news.set()

        thread = Thread(target=run, daemon=True)
        self._threads[thread] = kind
        thread.start()


def work(settings: Settings) -> None:
    """Take jobs until SIGINT, SIGTERM or a fault of this worker, and then hand them back."""
    logs.configure(settings)
    logging.getLogger("rq.worker").setLevel("WARNING")
    logging.getLogger("rq.job").setLevel("WARNING")
    name, store, stopping = f"{uuid4().hex}@{gethostname()}", Store(settings), Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with closing(Runners(settings, name, stopping)) as runners:
        if not stopping.is_set():
            worker = Worker(settings, Runtime(name, store, runners, stopping))
            with Maintenance(settings, store, worker):
                worker.take_jobs()
                worker.wait_for_jobs(STOP_SECONDS)
                runners.close()
                worker.wait_for_jobs(1)
            with suppress(RedisError):
                store.queue.forget(name)
    if runners.fault:
        raise SaliqError(Cause.UNAVAILABLE, runners.fault)
