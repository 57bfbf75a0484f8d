"""An ONNX file as a black box."""

from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray

from schemas.errors import Cause, SaliqError
from schemas.models import FullSpec, InputSpec, ModelSpec
from schemas.settings import Settings
from workers.blackbox.batches import in_batches, suitable_batch
from workers.blackbox.onnx_session import CUDA, open_session
from workers.blackbox.outputs import as_scores, log_odds
from workers.blackbox.preprocessing import Preprocessor
from workers.blackbox.probing import full_spec, input_spec, probe_images, refuse
from workers.machine import usable_cores
from workers.methods.interface import Floats, Pixels

DTYPES = {"float": "float32", "double": "float64"}
SCORE_TYPES = ("tensor(float)", "tensor(float16)", "tensor(double)")
SHAPE_ONLY = {"Identity", "Reshape", "Flatten", "Squeeze", "Cast"}


class OnnxModel:
    def __init__(self, path: Path, spec: ModelSpec, settings: Settings) -> None:
        """Load the model. Unless the spec is already full, check it against test images."""
        self._session = open_session(path, settings.device)
        self._input = spec if isinstance(spec, FullSpec) else _read_input(self._session, spec)
        self._preprocess = Preprocessor(self._input)
        on_gpu = CUDA in self._session.get_providers()
        self.device = "cuda" if on_gpu else "cpu"
        self.concurrency = settings.threads or usable_cores()
        self.batch_size = self._input.fixed_batch or suitable_batch(
            self._input, 64 if on_gpu else 8
        )
        # On a GPU every new batch shape plans all convolutions again, so short batches are padded.
        self._padded = on_gpu or self._input.fixed_batch is not None
        if not isinstance(spec, FullSpec):
            scores = self._run(probe_images(self._input))
            spec = full_spec(self._input, scores, _last_operator(path, self._input.output_name))
        self.spec, self.sha256 = spec, _digest(path)

    def __call__(self, images: Pixels) -> Floats:
        return log_odds(self._run(images), self.spec.output)

    def _run(self, images: Pixels) -> Floats:
        tensor = self._preprocess(images)
        return np.concatenate(in_batches(self._infer, tensor, self.batch_size, pad=self._padded))

    def _infer(self, batch: NDArray[Any]) -> Floats:
        try:
            (output,) = self._session.run(
                [self._input.output_name], {self._input.input_name: batch}
            )
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise SaliqError(Cause.MODEL_FAILED, f"The model failed: {error}") from error
        return as_scores(output, len(batch))


def _read_input(session: ort.InferenceSession, spec: ModelSpec) -> InputSpec:
    inputs = session.get_inputs()
    if len(inputs) != 1:
        raise refuse(
            f"The model has the inputs {[i.name for i in inputs]}. "
            "An image classifier with one input is needed."
        )
    outputs = [o.name for o in session.get_outputs() if o.type in SCORE_TYPES]
    if not outputs:
        found = {o.name: o.type for o in session.get_outputs()}
        raise refuse(f"The model's outputs are {found}. Floating-point class scores are needed.")
    if spec.output_name not in outputs and (spec.output_name or len(outputs) != 1):
        raise refuse(f"Give spec.output_name: the one of {outputs} that holds the class scores.")
    if spec.input_name not in (None, inputs[0].name):
        raise refuse(f"spec.input_name: the model's input is called {inputs[0].name!r}.")
    names = {"input_name": inputs[0].name, "output_name": spec.output_name or outputs[0]}
    shape = [n if isinstance(n, int) and n > 0 else None for n in inputs[0].shape]
    dtype = inputs[0].type.removeprefix("tensor(").removesuffix(")")
    return input_spec(spec.model_copy(update=names), shape, DTYPES.get(dtype, dtype))


def _digest(path: Path) -> str:
    """The file's. If it has external weights, that of its digest followed by theirs, by name."""
    names = set()
    if any(other != path for other in path.parent.iterdir()):  # Or parsing it is a waste.
        tensors = onnx.load(path, format="protobuf", load_external_data=False).graph.initializer
        names = {item.value for t in tensors for item in t.external_data if item.key == "location"}
    digests = []
    for each in (path, *(path.parent / name for name in sorted(names))):
        with each.open("rb") as file:
            digests.append(file_digest(file, "sha256").hexdigest())
    return sha256("".join(digests).encode()).hexdigest() if names else digests[0]


def _last_operator(path: Path, output: str | None) -> str | None:
    graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    producers = {name: node for node in graph.node for name in node.output}
    node = producers.get(output)
    while node and node.op_type in SHAPE_ONLY:
        node = producers.get(node.input[0])
    if node and node.op_type == "Add":  # A dense layer's bias.
        feeders = {producers[name].op_type for name in node.input if name in producers}
        return "Gemm" if feeders == {"MatMul"} else "Add"
    return node.op_type if node else None
