"""What an ONNX file says about itself, without its external weights being read."""

from dataclasses import dataclass
from hashlib import file_digest, sha256
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import _get_all_tensors

from saliq.models.files.names import plain_name
from saliq.models.onnx.graph_ends import Ends, Head
from saliq.models.probing import refuse
from saliq_schemas.models import Quantization

RANDOM = {"RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike"}
RANDOM |= {"Bernoulli", "Multinomial", "Dropout"}


@dataclass(frozen=True)
class Graph:
    path: Path
    data_files: list[str]
    """These files beside it hold its external weights."""
    heads: dict[str, Head]
    """For each output, this says how the graph makes it."""
    addition: bytes
    """If these bytes are appended to the file, the tensors that `heads` names become outputs."""
    quantizations: dict[str, Quantization | None]
    """Each input has its quantisation, or None."""
    random: bool
    """It has an operator that may draw random numbers."""
    half: bool
    """It computes in float16, whatever the type of its outputs."""
    metadata: dict[str, str]
    """The exporter wrote this into the file's `metadata_props`."""

    @classmethod
    def read(cls, path: Path) -> "Graph":
        try:
            model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError:
            with path.open("rb") as file:
                pointer = file.read(40).startswith(b"version https://git-lfs")
            found = "a Git LFS pointer: run `git lfs pull`" if pointer else "not an ONNX model"
            raise refuse(f"saliq cannot load this file. It is {found}.") from None
        tensors = list(_get_all_tensors(model))
        names = {item.value for t in tensors for item in t.external_data if item.key == "location"}
        ends, weights = Ends(model.graph), {each.name for each in model.graph.initializer}
        inputs = [each.name for each in model.graph.input if each.name not in weights]
        return cls(
            path,
            sorted(map(plain_name, names)),
            ends.heads,
            ends.addition.SerializeToString(),
            {name: ends.input_quantization(name) for name in inputs},
            random=any(node.op_type in RANDOM for node in model.graph.node),
            half=any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in tensors),
            metadata={each.key: each.value for each in model.metadata_props},
        )

    def data_paths(self) -> dict[str, Path]:
        paths = {name: self.path.parent / name for name in self.data_files}
        if missing := [name for name, at in paths.items() if at == self.path or not at.is_file()]:
            raise refuse(
                f"saliq cannot load this graph without its weights in {missing[:5]}. "
                "Give those files with it, under these names."
            )
        return paths

    def digest(self) -> str:
        """Return the file's digest.

        With external weights, it is the digest of the file's digest followed by theirs, by name.
        """
        digests = []
        for each in (self.path, *self.data_paths().values()):
            with each.open("rb") as file:
                digests.append(file_digest(file, "sha256").hexdigest())
        return sha256("".join(digests).encode()).hexdigest() if self.data_files else digests[0]
