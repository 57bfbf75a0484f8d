"""Which of a folder's, a repository's or an upload's files make the model."""

import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath
from typing import TypeVar

from saliq_schemas.errors import Cause, SaliqError

File = TypeVar("File")
USUAL = "model.onnx", "onnx/model.onnx"
CONFIG, PROCESSOR = "config.json", "preprocessor_config.json"
LABELS = "labels.txt", "labels.json"
WEIGHTS = (
    re.compile(r"model(-\d+-of-(\d+))?\.safetensors"),
    re.compile(r"pytorch_model(-\d+-of-(\d+))?\.bin"),
)
"""transformers and timm give these names to a checkpoint's weights, whole or in shards."""
PLAIN_PART = re.compile(r"(?!\.+$)[\w .,:+=()@-]{1,200}")


def weights_among(names: Collection[str], wanted: str | None) -> list[str]:
    """Return the files of a PyTorch checkpoint. There are none if an ONNX file is to be used.

    `wanted` is spec.file. With it, a checkpoint goes before an ONNX file beside it.
    """
    if not wanted and any(name.lower().endswith(".onnx") for name in names):
        return []
    for pattern in WEIGHTS:
        matches = [match for name in sorted(names) if (match := pattern.fullmatch(name))]
        if wanted:  # The whole file, or the shards of the same set.
            sets = [match[2] for match in matches if match[0] == wanted]
            matches = [match for match in matches if match[2] in sets]
        if len({match[2] for match in matches}) > 1:
            raise SaliqError(
                Cause.INVALID_MODEL,
                "These weights were saved more than once. Give spec.file: one of "
                f"{[match[0] for match in matches][:20]}.",
            )
        if matches:
            return [match[0] for match in matches]
    return []


def graph_among(names: Collection[str], wanted: str | None) -> str:
    """Return the ONNX file to use. `wanted` is spec.file."""
    graphs = sorted(name for name in names if name.lower().endswith(".onnx"))
    usual = [name for name in USUAL if name in graphs][:1]
    chosen = [name for name in names if name == wanted] if wanted else usual or graphs
    if len(chosen) == 1:
        return chosen[0]
    detail = (
        f"Give spec.file: one of {graphs[:20]}."
        if graphs
        else f"There is no .onnx file among {sorted(names)[:20]}, nor the model.safetensors or "
        "pytorch_model.bin of transformers or timm. Export the model to ONNX first."
    )
    raise SaliqError(Cause.INVALID_MODEL, detail)


def configs_among(names: Collection[str], graph: str) -> dict[str, str]:
    """Return each config file's path by its name. It lies beside the graph, or at the top."""
    places = PurePosixPath(), PurePosixPath(graph).parent
    paths = (place / name for place in places for name in (CONFIG, PROCESSOR, *LABELS))
    return {path.name: str(path) for path in paths if str(path) in names}


def plain_name(name: str) -> str:
    """Return the path if it stays inside the model's folder, in any blob store."""
    name = name.removeprefix("./")
    if not all(map(PLAIN_PART.fullmatch, name.split("/"))):
        raise SaliqError(
            Cause.INVALID_MODEL,
            f"{name[:200]!r} cannot name a model's file: it must be a plain path in its folder.",
        )
    return name


def checkpoint_in(files: Mapping[str, File], wanted: str | None) -> dict[str, File]:
    """Return an upload's PyTorch weights and config files, or nothing if it is an ONNX model."""
    weights = weights_among(files, wanted)
    if not weights:
        return {}
    return {name: files[name] for name in [*weights, *configs_among(files, weights[0]).values()]}


def laid_out(files: Mapping[str, File], wanted: str | None, graph_name: str) -> dict[str, File]:
    """Return an upload's files by their names beside its graph, without any other graph."""
    graph = graph_among(files, wanted) if len(files) > 1 else next(iter(files))
    beside = graph[: graph.rfind("/") + 1]
    others = {
        plain_name(name.removeprefix(beside)): file
        for name, file in files.items()
        if name != graph and not name.lower().endswith(".onnx")
    }
    return others | {graph_name: files[graph]}
