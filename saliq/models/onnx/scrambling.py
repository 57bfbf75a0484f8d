"""Copies of an ONNX model whose weights are random, from the output down."""

import shutil
from collections.abc import Iterator
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data
from onnx.helper import tensor_dtype_to_np_dtype

from saliq.models.onnx.graphs import Graph
from saliq.models.scrambling import is_layer, stage_sizes

NOT_WEIGHTS = TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL, TensorProto.STRING


def scrambled(path: Path, stages: int, seed: int) -> Iterator[tuple[int, Path]]:
    """Yield the number of random layers and the graph, from the last layer alone to all of them.

    A layer's weights are shuffled, which keeps their scale and works on quantised ones too. Each
    graph is there until the next one is asked for.
    """
    model = onnx.load(path, "protobuf", load_external_data=False)
    graph, rng, done = model.graph, np.random.default_rng(seed), 0
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    used = dict.fromkeys(name for node in graph.node for name in node.input if name in tensors)
    layers = [tensors[name] for name in reversed(used) if _is_weight(tensors[name])]
    with TemporaryDirectory(prefix="saliq-") as folder:
        for name, data in Graph.read(path).data_paths().items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(data, Path(folder, name))
        for count in stage_sizes(len(layers), stages):
            for tensor in layers[done:count]:
                _shuffle(tensor, folder, rng)
            done, copy = count, Path(folder, path.name)
            copy.write_bytes(model.SerializeToString())
            yield count, copy


def _shuffle(tensor: TensorProto, folder: str, rng: np.random.Generator) -> None:
    """External weights are shuffled in their file, so that they need not fit into memory."""
    if not uses_external_data(tensor):
        values = numpy_helper.to_array(tensor)
        shuffled = rng.permutation(values.ravel()).reshape(values.shape)
        tensor.CopyFrom(numpy_helper.from_array(shuffled, tensor.name))
        return
    where, width = ExternalDataInfo(tensor), tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    count = where.length // width if where.length else prod(tensor.dims)
    mapped = np.memmap(Path(folder, where.location), f"u{width}", "r+", where.offset or 0, count)
    rng.shuffle(np.asarray(mapped))
    mapped.flush()


def _is_weight(tensor: TensorProto) -> bool:
    return is_layer(tensor.dims) and tensor.data_type not in NOT_WEIGHTS
