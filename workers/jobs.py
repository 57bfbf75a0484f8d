"""The functions that the queue names."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from io import BytesIO
from time import monotonic
from typing import Any

import numpy as np
from redis import RedisError

from schemas.endpoints import Endpoint, HostRule
from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation
from schemas.models import ModelSpec
from schemas.plans import Plan
from schemas.settings import Settings
from store import Store
from store.turns import SharedTurns
from workers import sources
from workers.blackbox.hub import built_in_onnx
from workers.blackbox.onnx_model import OnnxModel
from workers.blackbox.warm import WarmModels, load_bytes
from workers.catalogue import BUILT_IN, find_model
from workers.explain import explain
from workers.journal import Journal
from workers.measure import Monitor

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 0.5


@dataclass(frozen=True)
class Runtime:
    """What a worker keeps from job to job."""

    settings: Settings
    store: Store
    warm: WarmModels
    stopping: Callable[[], bool]


RUNTIME: ContextVar[Runtime] = ContextVar("runtime")


class _Interrupted(Exception):
    """The explanation was canceled, erased or handed back to the queue."""


def check_model(revision: str, spec_json: str) -> dict[str, Any]:
    """Run a new model on test images. Returns its full spec, or a problem."""
    spec = ModelSpec.model_validate_json(spec_json)
    try:
        with _open(RUNTIME.get(), revision, spec) as source:
            return {"spec": source.spec.model_dump(mode="json")}
    except SaliqError as error:
        return {"problem": error.problem().model_dump()}


def run_explanation(explanation_id: str, revision: str) -> None:
    runtime = RUNTIME.get()
    explanations = runtime.store.explanations
    explanation = explanations.start(explanation_id)
    if explanation is None:
        return
    try:
        _explain(runtime, explanation, revision)
    except _Interrupted:
        pass
    except SaliqError as error:
        explanations.fail(explanation_id, error)
    except RedisError:
        raise  # No fault of the explanation's: RQ will run it again.
    except Exception:
        log.exception("Explanation %s failed", explanation_id)
        detail = "The worker hit an unexpected error. Its log has the details."
        explanations.fail(explanation_id, SaliqError(Cause.INTERNAL_ERROR, detail))


def _explain(runtime: Runtime, explanation: Explanation, revision: str) -> None:
    explanations, request = runtime.store.explanations, explanation.request
    spec = request.spec or ModelSpec()
    if request.model:
        model = find_model(runtime.store, request.model)
        if model is None or model.revision != revision:
            raise SaliqError(Cause.UNKNOWN_MODEL, f"{request.model!r} was deleted before its turn.")
        spec = model.spec
    saved = explanations.checkpoint(explanation.id)
    journal: Journal = dict(np.load(BytesIO(saved))) if saved else {}
    with _open(runtime, revision, spec) as source:
        plan: Plan = request
        if request.url:  # Only now is enough known to fill in the defaults.
            request, plan = source.complete(request)
            request.spec = source.spec.stated()
            explanations.complete(explanation.id, request)
        image = explanations.file(explanation.id, "image")
        monitor = _monitor(runtime, explanation.id, revision, journal)
        result, files = explain(image, source, plan, journal, monitor)
    explanations.succeed(explanation.id, result, files)


def _monitor(runtime: Runtime, explanation_id: str, revision: str, journal: Journal) -> Monitor:
    """Saves the progress now and then, and stops the work once it is no longer ours."""
    explanations, reported = runtime.store.explanations, monotonic()

    def monitor(progress: float) -> None:
        nonlocal reported
        stopping = runtime.stopping()
        if stopping or monotonic() - reported > PROGRESS_SECONDS:
            checkpoint = BytesIO()
            np.savez(checkpoint, allow_pickle=False, **journal)
            wanted = explanations.advance(explanation_id, progress, checkpoint.getvalue())
            if stopping:
                explanations.hand_back(explanation_id, revision)
            if stopping or not wanted:
                raise _Interrupted
            reported = monotonic()

    return monitor


@contextmanager
def _open(runtime: Runtime, revision: str, spec: ModelSpec) -> Iterator[sources.Source]:
    store, settings = runtime.store, runtime.settings
    if spec.protocol:
        endpoint = Endpoint.model_validate_json(store.models.file(revision))
        if settings.allow_hosts is not None:  # The API checked, but perhaps under an older rule.
            HostRule(settings.allow_hosts).check(endpoint.url)
        turns = SharedTurns(store.redis, endpoint.public_url, spec)
        with sources.remote(endpoint, spec, turns) as source:
            yield source
        return

    def load() -> OnnxModel:
        built_in = revision in BUILT_IN
        onnx = built_in_onnx(revision) if built_in else store.models.file(revision)
        return load_bytes(onnx, spec, settings)

    box = runtime.warm.get(revision, load)
    yield sources.direct(box, box.spec)
