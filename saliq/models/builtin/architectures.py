"""ONNX graphs of the built-in networks, assembled from their published timm weights.

The publishers ship safetensors only. Tensor names and shapes give each block's structure, so the
graph can be written down without PyTorch.
"""

from collections.abc import Mapping
from itertools import count
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = Mapping[str, NDArray[Any]]


class _Graph:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def has(self, layer: str) -> bool:
        return f"{layer}.weight" in self.weights

    def parameters(self, layer: str) -> list[str]:
        kinds = ("weight", "bias", "running_mean", "running_var")
        return [f"{layer}.{kind}" for kind in kinds if f"{layer}.{kind}" in self.weights]

    def conv(self, x: str, layer: str, norm: str | None = None, stride: int = 1) -> str:
        outputs, inputs, kernel, _ = self.weights[f"{layer}.weight"].shape
        x = self.op(
            "Conv",
            x,
            *self.parameters(layer),
            kernel_shape=[kernel] * 2,
            strides=[stride] * 2,
            pads=[kernel // 2] * 4,
            group=outputs if inputs == 1 else 1,
        )
        return self.op("BatchNormalization", x, *self.parameters(norm)) if norm else x

    def classify(self, x: str, layer: str) -> onnx.ModelProto:
        inputs = [self.op("Flatten", x), *self.parameters(layer)]
        self.nodes.append(helper.make_node("Gemm", inputs, ["logits"], transB=1))
        used = {name for node in self.nodes for name in node.input}
        graph = helper.make_graph(
            self.nodes,
            "classifier",
            [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 224, 224])],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1000])],
            [
                numpy_helper.from_array(self.weights[n], n)
                for n in sorted(used & self.weights.keys())
            ],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def resnet(weights: Weights) -> onnx.ModelProto:
    """Build a ResNet of any depth, with basic or bottleneck blocks."""
    g = _Graph(weights)
    x = g.op("Relu", g.conv("image", "conv1", "bn1", stride=2))
    x = g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        for index in count():
            block = f"layer{stage}.{index}"
            if not g.has(f"{block}.conv1"):
                break
            stride = 2 if stage > 1 and index == 0 else 1
            strides = (1, stride, 1) if g.has(f"{block}.conv3") else (stride, 1)
            y = x
            for n, step in enumerate(strides, start=1):
                y = g.conv(y, f"{block}.conv{n}", f"{block}.bn{n}", step)
                y = g.op("Relu", y) if n < len(strides) else y
            if g.has(f"{block}.downsample.0"):
                x = g.conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = g.op("Relu", g.op("Add", x, y))
    return g.classify(g.op("GlobalAveragePool", x), "fc")


def mobilenet_v3_small(weights: Weights) -> onnx.ModelProto:
    """Build MobileNetV3-small (Howard et al., 2019)."""
    g = _Graph(weights)

    def excite(x: str, block: str) -> str:
        gate = g.op("Relu", g.conv(g.op("GlobalAveragePool", x), f"{block}.se.conv_reduce"))
        gate = g.op("HardSigmoid", g.conv(gate, f"{block}.se.conv_expand"), alpha=1 / 6)
        return g.op("Mul", x, gate)

    x = g.op("HardSwish", g.conv("image", "conv_stem", "bn1", stride=2))
    x = g.op("Relu", g.conv(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1", stride=2))
    x = g.conv(excite(x, "blocks.0.0"), "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    stages = [(2, 2, "Relu"), (3, 2, "HardSwish"), (2, 1, "HardSwish"), (3, 2, "HardSwish")]
    for stage, (blocks, stride, activation) in enumerate(stages, start=1):
        for index in range(blocks):
            block = f"blocks.{stage}.{index}"
            y = g.op(activation, g.conv(x, f"{block}.conv_pw", f"{block}.bn1"))
            y = g.conv(y, f"{block}.conv_dw", f"{block}.bn2", 1 if index else stride)
            y = g.op(activation, y)
            y = excite(y, block) if g.has(f"{block}.se.conv_reduce") else y
            y = g.conv(y, f"{block}.conv_pwl", f"{block}.bn3")
            x = g.op("Add", x, y) if index else y
    x = g.op("HardSwish", g.conv(x, "blocks.5.0.conv", "blocks.5.0.bn1"))
    x = g.op("HardSwish", g.conv(g.op("GlobalAveragePool", x), "conv_head"))
    return g.classify(x, "classifier")
