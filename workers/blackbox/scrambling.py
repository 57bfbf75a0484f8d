"""Copies of an ONNX model whose weights are random, from the output down."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

NOT_WEIGHTS = TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL, TensorProto.STRING


def scrambled(file: bytes, stages: int, seed: int) -> Iterator[tuple[int, bytes]]:
    """The number of random layers and the graph: first the last layer alone, and in the end all.

    A layer's weights are shuffled, which keeps their scale and works on quantised ones too.
    """
    model = onnx.load_from_string(file)
    graph, rng, done = model.graph, np.random.default_rng(seed), 0
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    used = dict.fromkeys(name for node in graph.node for name in node.input if name in tensors)
    layers = [tensors[name] for name in reversed(used) if _is_weight(tensors[name])]
    for count in np.unique(np.linspace(1, len(layers), stages * bool(layers)).round()).astype(int):
        for tensor in layers[done:count]:
            values = numpy_helper.to_array(tensor)
            shuffled = rng.permutation(values.ravel()).reshape(values.shape)
            tensor.CopyFrom(numpy_helper.from_array(shuffled, tensor.name))
        yield (done := int(count)), model.SerializeToString()


def _is_weight(tensor: TensorProto) -> bool:
    """Biases and normalisations have one long axis. So has a single-output head, but of two."""
    matrix = sum(n > 1 for n in tensor.dims) > 1 or (len(tensor.dims) == 2 and max(tensor.dims) > 4)
    return matrix and tensor.data_type not in NOT_WEIGHTS
