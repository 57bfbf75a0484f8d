"""The models and images that are timed. Only the second was ever tuned to."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx.helper import make_node
from PIL import Image

from benchmarks.speed import PHOTO
from saliq.methods.table import METHODS
from saliq.models.builtin.weights import built_in_onnx
from saliq_service.launch.all_in_one import SAMPLE
from tests.support import toys


@dataclass
class Input:
    onnx: bytes
    shape: tuple
    image: bytes = PHOTO
    preprocess: str = "imagenet"
    fields: dict = field(default_factory=dict)
    methods: tuple = tuple(METHODS)

    @property
    def spec(self):
        return {"preprocess": self.preprocess, "size": self.shape[1:]}


def digits():
    """LeNet-5, with random weights."""
    rng, pool = np.random.default_rng(0), {"kernel_shape": [2, 2], "strides": [2, 2]}
    shapes = {"k1": (6, 1, 5, 5), "k2": (16, 6, 5, 5), "w1": (120, 400), "w2": (84, 120)}
    weights = {
        name: rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape).astype("f")
        for name, shape in (shapes | {"w3": (10, 84)}).items()
    }
    layers = [("Conv", ["k1"], {"pads": [2] * 4}), ("Relu", [], {}), ("MaxPool", [], pool)]
    layers += [("Conv", ["k2"], {}), ("Relu", [], {}), ("MaxPool", [], pool), ("Flatten", [], {})]
    for name in ("w1", "w2", "w3"):
        layers += [("Gemm", [name], {"transB": 1}), ("Relu", [], {})]
    names = ["image", *map(str, range(len(layers) - 2)), "logits"]
    nodes = [
        make_node(kind, [source, *own], [result], **attributes)
        for (kind, own, attributes), source, result in zip(layers, names, names[1:], strict=False)
    ]
    model = toys.graph(
        nodes, {"image": ("f", ["n", 1, 28, 28])}, {"logits": ("f", ["n", 10])}, **weights
    )
    return Input(
        model, (1, 28, 28), toys.encode(Image.open(SAMPLE).convert("L").resize((28, 28))), "unit"
    )


def mobilenet(height=224, width=224, **others):
    model = onnx.load_from_string(built_in_onnx("mobilenet-v3-small"))
    *_, rows, columns = model.graph.input[0].type.tensor_type.shape.dim
    rows.dim_value, columns.dim_value = height, width
    return Input(model.SerializeToString(), (3, height, width), **others)


def large_photo():
    """With grain, so that it is as slow to decode as a camera's."""
    levels = np.array(Image.open(SAMPLE).resize((8660, 5774)))
    levels[:] = levels * np.float16(0.95) + np.random.default_rng(0).integers(
        13, size=(5774, 8660, 1), dtype="B"
    )
    return toys.encode(Image.fromarray(levels), "JPEG", quality=90)


def free(side=224):
    """A model of 1,000 classes that costs next to nothing: it looks at one pixel."""
    nodes = [
        make_node("Slice", ["image", "from", "to", "axes"], ["pixel"]),
        make_node("Flatten", ["pixel"], ["flat"]),
        make_node("MatMul", ["flat", "w"], ["logits"]),
    ]
    corner = {"from": [side // 2] * 2, "to": [side // 2 + 1] * 2, "axes": [2, 3]}
    w = np.random.default_rng(0).standard_normal((3, 1000), "f")
    inputs, outputs = {"image": ("f", ["n", 3, side, side])}, {"logits": ("f", ["n", 1000])}
    return Input(toys.graph(nodes, inputs, outputs, w=w, **corner), (3, side, side))


INPUTS = {
    "28x28": digits,
    "224x224": mobilenet,
    "512x384": lambda: mobilenet(384, 512, fields={"budget": 700}),
    "grid-112": lambda: mobilenet(
        fields={"options": {"grid": [112, 112]}},
        methods=("leg-tv", "key-mask", "meaningful-perturbation"),
    ),
    "50-megapixels": lambda: mobilenet(image=large_photo()),
}
