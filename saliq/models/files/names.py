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
PLAIN_PART = re.compile(r"(?!\.+$)[\w .,:+=()@-]{1,200}")


def graph_among(names: Collection[str], wanted: str | None) -> str:
    """`wanted` is spec.file."""
    graphs = sorted(name for name in names if name.lower().endswith(".onnx"))
    usual = [name for name in USUAL if name in graphs][:1]
    chosen = [name for name in names if name == wanted] if wanted else usual or graphs
    if len(chosen) == 1:
        return chosen[0]
    detail = (
        f"Give spec.file: one of {graphs[:20]}."
        if graphs
        else f"There is no .onnx file among {sorted(names)[:20]}. Export the model to ONNX first."
    )
    raise SaliqError(Cause.INVALID_MODEL, detail)


def configs_among(names: Collection[str], graph: str) -> dict[str, str]:
    """For each config file's name, its path: beside the graph, or else at the top."""
    places = PurePosixPath(), PurePosixPath(graph).parent
    paths = (place / name for place in places for name in (CONFIG, PROCESSOR, *LABELS))
    return {path.name: str(path) for path in paths if str(path) in names}


def plain_name(name: str) -> str:
    """A path that stays inside the model's folder, in any blob store."""
    name = name.removeprefix("./")
    if not all(map(PLAIN_PART.fullmatch, name.split("/"))):
        raise SaliqError(
            Cause.INVALID_MODEL,
            f"{name[:200]!r} cannot name a model's file: it must be a plain path in its folder.",
        )
    return name


def laid_out(files: Mapping[str, File], wanted: str | None, graph_name: str) -> dict[str, File]:
    """An upload's files by their names beside its graph, without any other graph."""
    graph = graph_among(files, wanted) if len(files) > 1 else next(iter(files))
    beside = graph[: graph.rfind("/") + 1]
    others = {
        plain_name(name.removeprefix(beside)): file
        for name, file in files.items()
        if name != graph and not name.lower().endswith(".onnx")
    }
    return others | {graph_name: files[graph]}
