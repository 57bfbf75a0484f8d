"""An ONNX Runtime session on the best device at hand."""

import ctypes
import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from saliq.arrays import Floats
from saliq.models.batching import in_batches
from saliq.models.onnx.graphs import Graph
from saliq.models.outputs import WIDTH_CHANGES, batch_scores
from saliq.models.preprocessing import as_sent
from saliq.perturbations.spaces import Array
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import InputSpec

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
# TF32 keeps 10 bits of mantissa, too few for the difference between two mirrored scores.
ON_CUDA = [(CUDA, {"use_tf32": "0"}), CPU]
WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"

# ONNX Runtime reports usage by default, and reads this once, on import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime as ort  # noqa: E402


@cache
def cuda_works() -> bool:
    """Say whether a session really lands on CUDA. Without a GPU, it quietly uses the CPU."""
    try:
        ctypes.CDLL("libcuda.so.1")  # Without a driver, trying further only prints errors.
    except OSError:
        return False
    if CUDA not in ort.get_available_providers():
        return False
    ort.preload_dlls()
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "probe", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return CUDA in ort.InferenceSession(model.SerializeToString(), None, ON_CUDA).get_providers()


def chosen_device(device: str) -> str:
    if device == "cuda" and not cuda_works():
        raise SaliqError(
            Cause.UNAVAILABLE,
            "SALIQ_DEVICE is cuda, but ONNX Runtime cannot use CUDA here. "
            "It needs an NVIDIA driver and saliq's gpu extra.",
        )
    return "cuda" if device != "cpu" and cuda_works() else "cpu"


def array_module(device: str) -> Any:
    """Return the module that composes the batches. Without CuPy a GPU gets them from numpy."""
    return import_module("cupy") if device == "cuda" and find_spec("cupy") else np


def hand_over(batch: Array) -> ort.OrtValue:
    """Give ONNX Runtime the batch where it lies, without a copy."""
    if not isinstance(batch, np.ndarray):  # ONNX Runtime's stream does not wait for CuPy's.
        array_module("cuda").cuda.get_current_stream().synchronize()
    return ort.OrtValue.from_dlpack(batch)


class Session:
    def __init__(self, graph: Graph, device: str) -> None:
        self.graph, self._session = graph, _open(graph, device)
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"
        self.inputs = self._session.get_inputs()
        self.outputs = [each for each in self._session.get_outputs() if each.name in graph.heads]

    def scores(
        self, tensor: Array, spec: InputSpec, source: str, size: int, *, pad: bool = True
    ) -> Floats:
        """Return the values of the tensor `source`, images × classes, run in batches of `size`."""

        def infer(batch: Array) -> Floats:
            try:
                inputs = {spec.input_name: hand_over(as_sent(batch, spec))}
                (output,) = self._session.run([source], inputs)
            except Exception as error:  # ONNX Runtime's errors share no base class.
                raise SaliqError(Cause.MODEL_FAILED, f"The model failed: {error}") from error
            return batch_scores(output, len(batch))

        parts = in_batches(infer, tensor, size, pad=pad)
        if len({part.shape[1] for part in parts}) > 1:
            raise SaliqError(Cause.MODEL_FAILED, WIDTH_CHANGES)
        return np.concatenate(parts)


def _open(graph: Graph, device: str) -> ort.InferenceSession:
    """Start a session. External tensors can come only from the model's own folder."""
    # One single-threaded run a core is faster than one run spread over all of them.
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Its errors also arrive as exceptions.
    path = graph.path
    model: Path | bytes = path
    if graph.addition:  # From bytes, ONNX Runtime would not follow the links of a hub's cache.
        model = path.read_bytes() + graph.addition
        files = {name: np.memmap(at, mode="r") for name, at in graph.data_paths().items()}
        options.add_session_config_entry(WEIGHTS_FOLDER, str(path.parent))
        if files:
            sizes = [len(data) for data in files.values()]
            options.add_external_initializers_from_files_in_memory(
                [*files], [*files.values()], sizes
            )
    providers = ON_CUDA if chosen_device(device) == "cuda" else [CPU]
    try:
        session = ort.InferenceSession(model, options, providers)
    except Exception as error:  # ONNX Runtime's errors share no base class.
        reason = str(error).replace(str(path.parent) + os.sep, "")
        raise SaliqError(
            Cause.INVALID_MODEL, f"ONNX Runtime cannot load this file: {reason}"
        ) from error
    session.disable_fallback()
    return session
