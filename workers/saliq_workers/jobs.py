"""The work that a worker takes. Each function runs in a thread, and hands its work to a runner."""

import logging
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event
from time import monotonic
from typing import Any

from redis import RedisError
from rq import get_current_job

from saliq_schemas.errors import Cause, SaliqError
from saliq_store import Store
from saliq_store.entries import Lease
from saliq_store.summaries import Build
from saliq_workers.admission import Place
from saliq_workers.runner.isolation import Runners
from saliq_workers.runner.messages import Interrupted, Recall
from saliq_workers.runner.process import DeviceFailed, RunnerLost

log = logging.getLogger(__name__)

REST_SECONDS = 30
"""A worker that cannot fetch a model leaves the work to the others for this long."""
RETRY_SECONDS = 3
"""If there are no others, it keeps working, and tries that explanation again after this long."""
GPU_FAILED = "The GPU has failed, and needs a new worker."


@dataclass
class Runtime:
    """A worker's jobs share this."""

    name: str
    store: Store
    runners: Runners
    stopping: Event
    places: dict[str, Place] = field(default_factory=dict)
    """These are the running explanations, under the ids of their jobs."""
    rests_until: float = 0

    def has_peers(self) -> bool:
        return bool(set(self.store.queue.workers()) - {self.name})

    def wanted(self, lease: Lease) -> bool:
        with suppress(RedisError):  # The work goes on while Redis is away.
            return not self.stopping.is_set() and self.store.journals.held(lease)
        return not self.stopping.is_set()


RUNTIME: ContextVar[Runtime] = ContextVar("runtime")


def explain(explanation_id: str) -> None:
    """Run an explanation, and put it back in line unless that ended it."""
    runtime, job = RUNTIME.get(), get_current_job()
    assert job
    place, lifecycle = runtime.places[job.id], runtime.store.lifecycle
    lease, context = place.lease, {"explanation": explanation_id}

    def recall() -> Recall | None:
        if not runtime.wanted(lease):
            return Recall.STOP
        return Recall.MAKE_WAY if place.leaving else None

    with suppress(RedisError):  # The worker hands back each lease that has lost its job.
        try:
            entry = runtime.store.explanations.find(explanation_id)
            model, place.turn = (entry.revision, entry.jobs) if entry else ("", 1)
            if fault := runtime.runners.call(model, "explain", [lease], recall):
                log.warning("This worker cannot run it. %s", fault, extra=context)
                _rest(runtime, lease)
        except Interrupted:
            pass
        except RunnerLost as lost:
            log.warning("The process that ran it died.", extra=context)
            if isinstance(lost, DeviceFailed):
                runtime.runners.give_up(GPU_FAILED)
            if lost.verdict:
                lifecycle.fail(lease, lost.verdict)
            else:
                lifecycle.hand_back(lease, blame=1)
        lifecycle.hand_back(lease)


def _rest(runtime: Runtime, lease: Lease) -> None:
    runtime.rests_until = monotonic() + REST_SECONDS
    retry = monotonic() + RETRY_SECONDS
    while not runtime.has_peers() and runtime.wanted(lease):
        if monotonic() > retry:
            runtime.store.lifecycle.hand_back(lease, first=False)
        runtime.stopping.wait(0.2)


def assist(explanation_id: str, holder: str, device: str) -> None:
    """Score some of another worker's trials, until this worker has an explanation of its own."""
    runtime, lease = RUNTIME.get(), Lease(explanation_id, holder)
    entry = runtime.store.explanations.find(explanation_id)

    def recall() -> Recall | None:
        return None if runtime.wanted(lease) and not runtime.places else Recall.STOP

    if entry and device == runtime.runners.device:  # Another kind would round differently.
        with suppress(Interrupted, RunnerLost):  # Whatever is wrong, the owner meets for itself.
            runtime.runners.call(entry.revision, "assist", [lease], recall)


def summarise(build: Build, hold: float) -> None:
    """Build an audit's summary, and renew the build for `hold` seconds at a time."""
    runtime = RUNTIME.get()
    summaries = runtime.store.summaries

    def recall() -> Recall | None:
        with suppress(RedisError):  # The work goes on while Redis is away.
            if not summaries.renew(build, hold):
                return Recall.STOP
        return Recall.STOP if runtime.stopping.is_set() else None

    entry = runtime.store.audits.find(build.audit_id)
    try:
        with suppress(Interrupted):
            runtime.runners.call(entry.revision if entry else "", "summarise", [build], recall)
        summaries.hand_back(build)
    except RunnerLost as lost:  # Unless it has failed, the build lapses and is begun again.
        log.warning("The process that built its summary died.", extra={"audit": build.audit_id})
        if isinstance(lost, DeviceFailed):
            runtime.runners.give_up(GPU_FAILED)
        if lost.verdict:
            summaries.fail(build, lost.verdict)


def check_model(revision: str, spec_json: str, hub: str, checkpoint: str = "") -> Any:
    """Return a new model's full spec, or a problem."""
    try:
        return _answer(revision, "check_model", revision, spec_json, hub, checkpoint)
    except RunnerLost as lost:
        crash = SaliqError(Cause.INVALID_MODEL, "The model crashed the process that checked it.")
        return {"problem": (lost.verdict or crash).problem().model_dump()}


def store_built_in(model_id: str) -> Any:
    return _answer(model_id, "store_built_in", model_id)


def take_next() -> None:
    """saliq 0.1.0 queued this for each explanation. `Lifecycle.adopt_strays` finds those."""


def _answer(model: str, task: str, *arguments: str) -> Any:
    try:
        return RUNTIME.get().runners.call(model, task, arguments, lambda: None)
    except (Interrupted, DeviceFailed):
        gone = SaliqError(Cause.UNAVAILABLE, "The worker stopped before it answered. Try again.")
        return {"problem": gone.problem().model_dump()}
