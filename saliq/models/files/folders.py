"""A model's files on this machine: one ONNX file, a folder, or a copy of a hub repository."""

from dataclasses import dataclass
from pathlib import Path

import huggingface_hub

from saliq.models.files.configs import with_configs
from saliq.models.files.names import configs_among, graph_among, plain_name
from saliq.models.onnx.graphs import Graph
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import ModelSpec

DEPTHS = "*", "*/*"
"""Where in a folder the files are looked for."""


@dataclass(frozen=True)
class ModelFolder:
    graph: Path
    configs: dict[str, Path]

    @classmethod
    def at(cls, path: Path, wanted: str | None) -> "ModelFolder":
        """The config files beside a lone file may be another model's, so they are not read."""
        if not path.is_dir():
            return cls(path, {})
        names = {each.relative_to(path).as_posix() for d in DEPTHS for each in path.glob(d)}
        graph = graph_among(names, wanted)
        return cls(path / graph, {n: path / at for n, at in configs_among(names, graph).items()})

    def files(self, graph_name: str) -> dict[str, Path]:
        """All that it needs, by their names in one folder."""
        return self.configs | Graph.read(self.graph).data_paths() | {graph_name: self.graph}


def download(hub: str, spec: ModelSpec, cache: Path) -> tuple[ModelFolder, str]:
    """Only the files that the model needs, all from one commit. Also gives `repository@commit`."""
    repository, _, revision = hub.partition("@")

    def fetch(name: str) -> Path:
        place = cache / repository / plain_name(str(info.sha))
        return Path(
            huggingface_hub.hf_hub_download(repository, name, revision=info.sha, local_dir=place)
        )

    try:
        info = huggingface_hub.model_info(repository, revision=revision or None, timeout=60)
        names = {each.rfilename for each in info.siblings or []}
        graph = plain_name(graph_among(names, spec.file))
        configs = {name: fetch(at) for name, at in configs_among(names, graph).items()}
        with_configs(spec, configs)  # It may refuse the model before its weights are fetched.
        folder = ModelFolder(fetch(graph), configs)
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
    return folder, f"{repository}@{info.sha}"
