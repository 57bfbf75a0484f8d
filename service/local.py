"""An explanation on this machine, with no service and no Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from schemas.endpoints import Endpoint, is_url
from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation, ExplanationRequest, ResultFile, now
from schemas.models import ModelSpec
from schemas.settings import Settings
from workers import sources
from workers.blackbox.hub import built_in_onnx
from workers.blackbox.onnx_model import OnnxModel
from workers.blackbox.warm import load_bytes
from workers.catalogue import built_in_models
from workers.explain import explain
from workers.journal import Journal
from workers.measure import Monitor


def open_model(name: str, spec: ModelSpec) -> OnnxModel:
    """A built-in id or an ONNX file."""
    if model := built_in_models().get(name):
        if spec.model_fields_set:
            raise SaliqError(Cause.INVALID_REQUEST, f"{name} is built in, and takes no spec.")
        return load_bytes(built_in_onnx(name), model.spec, Settings())
    if Path(name).is_file():
        spec.require_local()
        return OnnxModel(Path(name), spec, Settings())
    raise SaliqError(
        Cause.UNKNOWN_MODEL,
        f"{name!r} is neither a file nor one of {', '.join(built_in_models())}. "
        "For a service's model, add --server.",
    )


@contextmanager
def open_source(name: str, spec: ModelSpec) -> Iterator[sources.Source]:
    """A built-in id, an ONNX file or a URL. The user chose it, so no host rule applies."""
    if is_url(name):
        with sources.remote(Endpoint.of(name, spec.headers), spec) as source:
            yield source
    else:
        box = open_model(name, spec)
        yield sources.direct(box, box.spec)


def explain_here(
    request: ExplanationRequest, spec: ModelSpec, image: bytes, monitor: Monitor
) -> tuple[Explanation, dict[ResultFile, bytes]]:
    started = now()
    with open_source(request.url or request.model or "", spec) as source:
        request, plan = source.complete(request)
        result, files = explain(image, source, plan, Journal(), monitor)
    if request.url:
        public = Endpoint.of(request.url, {}).public_url
        request = request.model_copy(update={"url": public, "spec": source.spec.stated()})
    explanation = Explanation(
        status="succeeded",
        progress=1,
        created_at=started,
        started_at=started,
        finished_at=now(),
        request=request,
        result=result,
    )
    return explanation, files
