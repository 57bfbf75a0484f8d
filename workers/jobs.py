"""The functions that the queue names."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from io import BytesIO
from time import monotonic
from typing import Any

import numpy as np
from redis import RedisError

from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation
from schemas.models import Model, ModelSpec
from schemas.settings import Settings
from store import Store
from workers.blackbox.onnx_model import OnnxModel
from workers.blackbox.warm import WarmModels, load_built_in, load_bytes
from workers.catalogue import find_model
from workers.explain import explain
from workers.measure import measure
from workers.methods.interface import State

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
    """Run an uploaded file on test images. Returns its full spec, or a problem."""
    runtime = RUNTIME.get()
    spec = ModelSpec.model_validate_json(spec_json)
    try:
        box = runtime.warm.get(revision, lambda: _load_upload(runtime, revision, spec))
    except SaliqError as error:
        return {"problem": error.problem().model_dump()}
    return {"spec": box.spec.model_dump(mode="json")}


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
    explanations, plan = runtime.store.explanations, explanation.request
    model = find_model(runtime.store, plan.model)
    if model is None or model.revision != revision:
        raise SaliqError(Cause.UNKNOWN_MODEL, f"{plan.model!r} was deleted before its turn came.")
    box = runtime.warm.get(revision, lambda: _load(runtime, model))
    saved = explanations.checkpoint(explanation.id)
    state: State = dict(np.load(BytesIO(saved))) if saved else {}
    reported = monotonic()

    def monitor(progress: float) -> None:
        nonlocal reported
        stopping = runtime.stopping()
        if stopping or monotonic() - reported > PROGRESS_SECONDS:
            checkpoint = BytesIO()
            np.savez(checkpoint, allow_pickle=False, **state)
            wanted = explanations.advance(explanation.id, progress, checkpoint.getvalue())
            if stopping:
                explanations.hand_back(explanation.id, revision)
            if stopping or not wanted:
                raise _Interrupted
            reported = monotonic()

    result, files = explain(
        explanations.file(explanation.id, "image"),
        model.spec,
        plan,
        lambda pixels: measure(box, model.spec, pixels, plan, state, monitor),
    )
    explanations.succeed(explanation.id, result, files)


def _load(runtime: Runtime, model: Model) -> OnnxModel:
    if model.source == "built-in":
        return load_built_in(model, runtime.settings)
    return _load_upload(runtime, model.revision, model.spec)


def _load_upload(runtime: Runtime, revision: str, spec: ModelSpec) -> OnnxModel:
    return load_bytes(runtime.store.models.file(revision), spec, runtime.settings)
