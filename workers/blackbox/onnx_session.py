"""An ONNX Runtime session on the best device at hand."""

import ctypes
import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper

from schemas.errors import Cause, SaliqError
from workers.methods.spaces import Array

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
# TF32 keeps 10 bits of mantissa, too few for the difference between two mirrored scores.
ON_CUDA = [(CUDA, {"use_tf32": "0"}), CPU]

ort.set_default_logger_severity(4)  # Its errors also arrive as exceptions.


@cache
def cuda_works() -> bool:
    """Whether a session really lands on CUDA: asked for a missing GPU, it quietly uses the CPU."""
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
    """What composes the batches. Without CuPy a GPU gets them from main memory."""
    return import_module("cupy") if device == "cuda" and find_spec("cupy") else np


def hand_over(batch: Array) -> ort.OrtValue:
    """The batch where it lies, without a copy."""
    if not isinstance(batch, np.ndarray):  # ONNX Runtime's stream does not wait for CuPy's.
        array_module("cuda").cuda.get_current_stream().synchronize()
    return ort.OrtValue.from_dlpack(batch)


def open_session(path: Path, device: str) -> ort.InferenceSession:
    """Load from a path, so that external tensors can come only from the model's own folder."""
    # One single-threaded run a core is faster than one run spread over all of them.
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    providers = ON_CUDA if chosen_device(device) == "cuda" else [CPU]
    try:
        session = ort.InferenceSession(path, options, providers)
    except Exception as error:  # ONNX Runtime's errors share no base class.
        reason = str(error).replace(str(path.parent) + os.sep, "")
        raise SaliqError(
            Cause.INVALID_MODEL, f"ONNX Runtime cannot load this file: {reason}"
        ) from error
    session.disable_fallback()
    return session
