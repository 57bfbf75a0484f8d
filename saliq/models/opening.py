"""Opening the model that a user names: a built-in one, a file, a folder, a repository or a URL.

ONNX Runtime, PyTorch and the hub's client are imported only for the models that need them.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from platformdirs import user_cache_path
from pydantic import TypeAdapter

from saliq.measurement import sources
from saliq.models.builtin.catalogue import BUILT_IN
from saliq.models.torch.extra import require_packages
from saliq_schemas.endpoints import HUB, Endpoint, is_url
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import HubName, ModelSpec
from saliq_schemas.settings import Settings

if TYPE_CHECKING:
    from saliq.models.files.checkpoints import Framework
    from saliq.models.files.folders import Admit, Checkpoint, OnnxFolder


@contextmanager
def open_source(name: str, spec: ModelSpec) -> Iterator[sources.Source]:
    """Open a model by its name. The user chose it, so no rule on hosts applies to a URL."""
    if is_url(name):
        with sources.remote(Endpoint.of(name, spec.headers), spec) as source:
            yield source
        return
    if name in BUILT_IN:
        from saliq.models.onnx.source import built_in_source

        if spec.model_fields_set:
            raise SaliqError(Cause.INVALID_REQUEST, f"{name} is built in, and takes no spec.")
        yield built_in_source(name, Settings())
    else:
        yield _from_files(name, spec)


def locate(name: str, spec: ModelSpec) -> "OnnxFolder":
    """Find an ONNX file, alone or in a folder, or download one from a hub repository."""
    from saliq.models.files.folders import OnnxFolder

    def refuse_checkpoint(*_: object) -> NoReturn:
        raise SaliqError(
            Cause.INVALID_MODEL, f"{name} has PyTorch weights, and an ONNX file is needed here."
        )

    folder = _find(name, spec, refuse_checkpoint)
    if not isinstance(folder, OnnxFolder):
        refuse_checkpoint()
    return folder


def _from_files(name: str, spec: ModelSpec) -> sources.Source:
    from saliq.models.files.checkpoints import classifier_config
    from saliq.models.files.folders import OnnxFolder

    spec.require_local()
    folder = _find(name, spec, _require_framework)
    if isinstance(folder, OnnxFolder):
        from saliq.models.onnx.source import onnx_source

        return onnx_source(lambda: nullcontext(folder), spec, Settings())
    _require_framework(classifier_config(folder.configs, spec)[0])
    from saliq.models.torch.checkpoint_source import open_checkpoint

    return open_checkpoint(folder, spec, Settings().device)[1]


def _require_framework(framework: "Framework") -> None:
    require_packages("torch", framework)


def _find(name: str, spec: ModelSpec, admit: "Admit") -> "OnnxFolder | Checkpoint":
    from saliq.models.files.folders import ModelFolder, download

    if name.startswith(HUB):
        hub = TypeAdapter(HubName).validate_python(name.removeprefix(HUB))
        return download(hub, spec, user_cache_path("saliq") / "hub", admit)[0]
    if Path(name).exists():
        return ModelFolder.at(Path(name), spec.file)
    raise SaliqError(
        Cause.UNKNOWN_MODEL,
        f"{name!r} is neither a file nor one of {', '.join(BUILT_IN)}. For a service's model, use "
        f"--server or saliq.Client; for a hub repository, put {HUB} before it.",
    )


def shown_name(name: str) -> str:
    """Return the name without a URL's credentials, or the folders of this machine."""
    if is_url(name):
        return Endpoint.of(name, {}).public_url
    short = name if name.startswith(HUB) else Path(name).absolute().name
    return f"./{short}" if short != name and short in BUILT_IN else short
