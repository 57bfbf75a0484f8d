"""An explanation on this machine, with no service and no Redis."""

from pathlib import Path
from typing import Any

from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation, ExplanationRequest, ResultFile, now
from schemas.models import ModelSpec
from schemas.settings import Settings
from workers import planning
from workers.blackbox.onnx_model import OnnxModel
from workers.blackbox.warm import load_built_in
from workers.catalogue import built_in_models
from workers.explain import explain
from workers.measure import Monitor, measure


def open_model(name: str, spec: ModelSpec, settings: Settings) -> OnnxModel:
    """A built-in id or an ONNX file."""
    if model := built_in_models().get(name):
        if spec.model_fields_set:
            raise SaliqError(Cause.INVALID_REQUEST, f"{name} is built in, and takes no spec.")
        return load_built_in(model, settings)
    if Path(name).is_file():
        return OnnxModel(Path(name), spec, settings)
    raise SaliqError(
        Cause.UNKNOWN_MODEL,
        f"{name!r} is neither a file nor one of {', '.join(built_in_models())}. "
        "For a service's model, add --server.",
    )


def explain_here(
    request: ExplanationRequest, spec: dict[str, Any], image: bytes, monitor: Monitor
) -> tuple[Explanation, dict[ResultFile, bytes]]:
    started = now()
    box = open_model(request.model, ModelSpec.model_validate(spec), Settings())
    plan = planning.complete(request, box.spec)
    result, files = explain(
        image, box.spec, plan, lambda pixels: measure(box, box.spec, pixels, plan, {}, monitor)
    )
    explanation = Explanation(
        status="succeeded",
        progress=1,
        created_at=started,
        started_at=started,
        finished_at=now(),
        request=plan,
        result=result,
    )
    return explanation, files
