"""The two ends of an ONNX graph: how its input is quantised, and how each output is made.

A final softmax or sigmoid loses what rounds to 0 or 1, so saliq reads the logits in front of it.
The graph itself is left as it is, and only gets further outputs.
"""

from dataclasses import dataclass

import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper
from onnx.external_data_helper import uses_external_data

from saliq_schemas.models import Quantization

SHAPE_ONLY = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Cast", "Transpose"}
PASSING = SHAPE_ONLY | {"QuantizeLinear", "DequantizeLinear", "ZipMap"}
"""These operators change the form of scores, and not their meaning."""
ACTIVATIONS = {
    "Softmax": "Softmax",
    "QLinearSoftmax": "Softmax",
    "Sigmoid": "Sigmoid",
    "QLinearSigmoid": "Sigmoid",
}
OUTPUT_SCALES = {
    "QuantizeLinear": 1,
    "QLinearSoftmax": 3,
    "QLinearSigmoid": 3,
    "QLinearGlobalAveragePool": 3,
    "QLinearMatMul": 6,
    "QLinearConv": 6,
    "QLinearAdd": 6,
    "QGemm": 7,
}
"""This says which input of each operator is its output's scale. The zero point follows it."""
INPUT_SCALES = "DequantizeLinear", "QLinearConv", "QLinearMatMul", "QGemm"
"""These operators take a tensor of integers, then its scale, then its zero point."""


@dataclass(frozen=True)
class Head:
    """How one of a graph's outputs is made."""

    scores: str
    """This tensor has the output's numbers. It is the output, unless that is quantised or zipped.
    """
    operator: str | None
    """This is the last operator that does more than reshape, quantise or scale."""
    activation: tuple[str, str] | None = None
    """These are the tensors in front of and behind a final softmax or sigmoid."""
    labels: list[str] | None = None
    """A ZipMap gives these labels."""


class Ends:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._nodes = graph.node
        self._producers = {name: node for node in graph.node for name in node.output}
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._constants |= {
            node.output[0]: node.attribute[0].t
            for node in graph.node
            if node.op_type == "Constant" and node.output and node.attribute
        }
        self._declared = [each.name for each in graph.output]
        self.addition = onnx.ModelProto()
        """It holds the further outputs. Protobuf merges it into the model if it follows the file.
        """
        self.heads = {name: self._head(name) for name in self._declared}

    def input_quantization(self, name: str) -> Quantization | None:
        for node in self._nodes:  # They are in the order in which they run.
            if node.input[:1] != [name]:
                continue
            if node.op_type in SHAPE_ONLY - {"Cast"}:
                name = node.output[0]
            elif node.op_type in INPUT_SCALES:
                scale = self._scalar(node.input[1]) if len(node.input) > 1 else None
                zero = self._scalar(node.input[2]) if len(node.input) > 2 else None
                if scale and scale > 0:
                    return Quantization(scale=scale, zero_point=int(zero or 0))
        return None

    def _head(self, output: str) -> Head:
        chain = self._chain(output)
        if not chain:
            return Head(output, None)
        first = next((node for node in chain if node.op_type not in SHAPE_ONLY), chain[-1])
        scores, labels, last = output, None, chain[-1]
        if first.op_type == "ZipMap":
            scores, labels = self._expose(first.input[0]), _zipped_labels(first)
        elif first.op_type in OUTPUT_SCALES:
            scores = self._dequantised(output, first, OUTPUT_SCALES[first.op_type], chain)
        if last.op_type not in ACTIVATIONS:
            return Head(scores, self._operator(last), None, labels)
        before, after = last.input[0], last.output[0]
        if last.op_type in OUTPUT_SCALES:
            pair = self._dequantised(before, last, 1), self._dequantised(after, last, 3)
        else:
            pair = self._expose(before), self._expose(after)
        return Head(scores, ACTIVATIONS[last.op_type], pair, labels)

    def _chain(self, output: str) -> list[NodeProto]:
        """Return the nodes from the output back to the first one that computes something."""
        chain: list[NodeProto] = []
        name: str | None = output
        # The limit on the length is for a file with a cycle.
        while name in self._producers and len(chain) < 100 and self._producers[name].input:
            node = self._producers[name]
            chain.append(node)
            name = self._passed_on(node)
        return chain

    def _passed_on(self, node: NodeProto) -> str | None:
        """Return the input that the node only reshapes, quantises or scales up or down."""
        first, last = str(node.input[0]), str(node.input[-1])
        if node.op_type in PASSING:
            return first
        if node.op_type in ("Mul", "Div") and (self._scalar(last) or 0) > 0:
            return first
        if node.op_type == "Mul" and (self._scalar(first) or 0) > 0:
            return last
        return None

    def _operator(self, node: NodeProto) -> str:
        feeders = {self._producers[name].op_type for name in node.input if name in self._producers}
        dense = node.op_type == "Add" and feeders - {"Constant"} == {"MatMul"}
        return "Gemm" if dense else node.op_type

    def _scalar(self, name: str) -> float | None:
        tensor = self._constants.get(name, TensorProto())
        if not tensor.data_type or set(tensor.dims) - {1} or uses_external_data(tensor):
            return None
        value = numpy_helper.to_array(tensor).item()
        return float(value) if isinstance(value, int | float) else None

    def _expose(self, name: str) -> str:
        outputs = self.addition.graph.output
        if name not in [*self._declared, *(each.name for each in outputs)]:
            outputs.add().name = name
        return name

    def _dequantised(
        self, name: str, node: NodeProto, place: int, chain: list[NodeProto] | None = None
    ) -> str:
        """Expose a tensor of integers as floats. `node`'s inputs have its scale at `place`."""
        parameters = node.input[place : place + 2]
        if not parameters or any(each.op_type == "Cast" for each in chain or []):
            return name
        floats = f"{name} (dequantised)"
        if all(each.output[0] != floats for each in self.addition.graph.node):
            made = helper.make_node("DequantizeLinear", [name, *parameters], [floats])
            self.addition.graph.node.append(made)
        return self._expose(floats)


def _zipped_labels(node: NodeProto) -> list[str] | None:
    for attribute in node.attribute:
        if attribute.strings:
            return [label.decode(errors="replace") for label in attribute.strings]
        if list(attribute.ints) != list(range(len(attribute.ints))):
            return [str(label) for label in attribute.ints]
    return None
