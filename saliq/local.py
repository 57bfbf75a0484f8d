"""An explanation on this machine, with no service and no Redis."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path, user_config_path
from pydantic import TypeAdapter

from saliq.measurement import sources
from saliq.measurement.journal import Journal
from saliq.measurement.measure import Monitor
from saliq.models.builtin.catalogue import BUILT_IN, built_in_models
from saliq.models.builtin.weights import built_in_file
from saliq.models.files.folders import ModelFolder, download
from saliq.models.onnx.model import OnnxModel
from saliq.pipeline import explain
from saliq.records.provenance import record
from saliq_schemas.endpoints import HUB, Endpoint, is_url
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Explanation, ExplanationRequest, ResultFile, now
from saliq_schemas.models import HubName, ModelSpec
from saliq_schemas.pem import new_private_pem
from saliq_schemas.settings import Settings


def locate(name: str, spec: ModelSpec) -> ModelFolder:
    """An ONNX file, a folder, or a hub repository, which is downloaded."""
    if name.startswith(HUB):
        hub = TypeAdapter(HubName).validate_python(name.removeprefix(HUB))
        return download(hub, spec, user_cache_path("saliq") / "hub")[0]
    if Path(name).exists():
        return ModelFolder.at(Path(name), spec.file)
    raise SaliqError(
        Cause.UNKNOWN_MODEL,
        f"{name!r} is neither a file nor one of {', '.join(built_in_models())}. "
        f"For a service's model, add --server; for a hub repository, put {HUB} before it.",
    )


def open_model(name: str, spec: ModelSpec) -> OnnxModel:
    """A built-in id, or what `locate` finds."""
    if model := built_in_models().get(name):
        if spec.model_fields_set:
            raise SaliqError(Cause.INVALID_REQUEST, f"{name} is built in, and takes no spec.")
        with built_in_file(name) as path:
            return OnnxModel(path, model.spec, Settings())
    spec.require_local()
    folder = locate(name, spec)
    return OnnxModel(folder.graph, spec, Settings(), folder.configs)


@contextmanager
def open_source(name: str, spec: ModelSpec) -> Iterator[sources.Source]:
    """What `open_model` takes, or a URL. The user chose it, so no host rule applies."""
    if is_url(name):
        with sources.remote(Endpoint.of(name, spec.headers), spec) as source:
            yield source
    else:
        box = open_model(name, spec)
        weights = sources.Weights(
            lambda: built_in_file(name) if name in BUILT_IN else nullcontext(box.graph.path),
            partial(OnnxModel, spec=box.spec, settings=Settings()),
        )
        yield sources.direct(box, box.spec, box.sha256, weights)


def shown_name(name: str) -> str:
    """Without a URL's credentials, or the folders of this machine."""
    if is_url(name):
        return Endpoint.of(name, {}).public_url
    short = name if name.startswith(HUB) else Path(name).absolute().name
    return f"./{short}" if short != name and short in BUILT_IN else short


def signing_key() -> bytes:
    """This user's own, made when it is first needed."""
    path = Settings().signing_key_file or user_config_path("saliq") / "signing-key.pem"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                (draft := path.with_suffix(".part")).touch(mode=0o600)
                draft.write_bytes(new_private_pem())
                draft.replace(path)
    return path.read_bytes()


def explain_on(
    source: sources.Source, request: ExplanationRequest, image: bytes, monitor: Monitor
) -> tuple[Explanation, dict[ResultFile, bytes]]:
    request, plan = source.complete(request)
    if request.url:
        request.url, request.spec = source.url, source.spec.stated()
    else:
        request.model = shown_name(request.model or "")
    done = Explanation(status="succeeded", progress=1, started_at=now(), request=request)
    done.result, files = made = explain(image, source, plan, Journal(), monitor, request)
    files["record"] = record(done.id, request, plan, source, image, made, signing_key())
    done.finished_at = now()
    return done, files
