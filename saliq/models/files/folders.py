"""A model's files on this machine: one ONNX file, a folder, or a copy of a hub repository."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub

from saliq.models.files.checkpoints import Framework, classifier_config
from saliq.models.files.configs import with_configs
from saliq.models.files.names import configs_among, graph_among, plain_name, weights_among
from saliq.models.onnx.graphs import Graph
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import ModelSpec

DEPTHS = "*", "*/*"
"""The files of a folder are looked for at these depths."""

Admit = Callable[[Framework], None]
"""This refuses a checkpoint whose framework the caller cannot use, before it is downloaded."""


class ModelFolder(ABC):
    """The files of one model: an `OnnxFolder` or a `Checkpoint`."""

    @staticmethod
    def at(path: Path, wanted: str | None) -> "OnnxFolder | Checkpoint":
        """Find the model in a file or a folder. `wanted` is spec.file.

        The config files beside a lone file may be another model's, so they are not read.
        """
        if not path.is_dir():
            if weights_among([path.name], None):
                raise SaliqError(
                    Cause.INVALID_MODEL, f"{path.name} holds only weights. Give its whole folder."
                )
            return OnnxFolder(path, {})
        names = {each.relative_to(path).as_posix() for d in DEPTHS for each in path.glob(d)}
        if weights := weights_among(names, wanted):
            configs = _config_paths(names, weights[0], path.joinpath)
            return Checkpoint({name: path / name for name in weights}, configs)
        graph = graph_among(names, wanted)
        return OnnxFolder(path / graph, _config_paths(names, graph, path.joinpath))

    @abstractmethod
    def files(self, graph_name: str) -> dict[str, Path]:
        """Return all that the model needs, by the names that they would have in one folder."""


@dataclass(frozen=True)
class OnnxFolder(ModelFolder):
    graph: Path
    configs: dict[str, Path]

    def files(self, graph_name: str) -> dict[str, Path]:
        return self.configs | Graph.read(self.graph).data_paths() | {graph_name: self.graph}


@dataclass(frozen=True)
class Checkpoint(ModelFolder):
    """PyTorch weights with their config files, as transformers and timm save them."""

    weights: dict[str, Path]
    configs: dict[str, Path]
    commit: str | None = None
    """This is `repository@commit`, if the files came from the hub."""

    def files(self, graph_name: str) -> dict[str, Path]:
        return self.configs | self.weights


def download(
    hub: str, spec: ModelSpec, cache: Path, admit: Admit
) -> tuple[OnnxFolder | Checkpoint, str]:
    """Fetch the files that the model needs, from one commit. Also return `repository@commit`.

    The config files come first, since they may show that the weights are of no use.
    """
    repository, _, revision = hub.partition("@")

    def fetch(name: str) -> Path:
        place = cache / repository / plain_name(str(info.sha))
        return Path(
            huggingface_hub.hf_hub_download(repository, name, revision=info.sha, local_dir=place)
        )

    try:
        info = huggingface_hub.model_info(repository, revision=revision or None, timeout=60)
        names, commit = {each.rfilename for each in info.siblings or []}, f"{repository}@{info.sha}"
        if weights := weights_among(names, spec.file):
            configs = _config_paths(names, weights[0], fetch)
            admit(classifier_config(configs, spec)[0])
            return Checkpoint({name: fetch(name) for name in weights}, configs, commit), commit
        graph = plain_name(graph_among(names, spec.file))
        configs = _config_paths(names, graph, fetch)
        with_configs(spec, configs)
        folder = OnnxFolder(fetch(graph), configs)
        for name in Graph.read(folder.graph).data_files:
            fetch(Path(graph).parent.joinpath(name).as_posix())
    except SaliqError:
        raise
    except Exception as error:  # File, HTTP and transport errors, with no common base.
        status = getattr(getattr(error, "response", None), "status_code", 500)
        if isinstance(error, ValueError) or status in (401, 403, 404):
            raise SaliqError(
                Cause.INVALID_MODEL,
                f"The hub does not give out {hub}, or a file that it needs. "
                "Check its name; a private or gated repository needs HF_TOKEN.",
            ) from None
        raise SaliqError(Cause.UNAVAILABLE, f"Cannot download {hub}: {error}") from None
    return folder, commit


def _config_paths(
    names: Collection[str], model: str, path_of: Callable[[str], Path]
) -> dict[str, Path]:
    return {name: path_of(at) for name, at in configs_among(names, model).items()}
