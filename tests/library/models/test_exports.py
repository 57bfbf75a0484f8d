"""ONNX files as exporters really write them give the plain model's result, or are refused."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node as node
from onnxruntime.quantization import QuantFormat, quantize_static

from saliq_schemas.errors import SaliqError
from tests.support import toys
from tests.support.local import explain

UNIT = {"preprocess": "unit"}
SHAPE = ["n", 3, toys.SIZE, toys.SIZE]
W = 4 * toys.planted_weights().reshape(3, -1).T
BYTE = {"step": np.float32(1 / 256), "zero": np.uint8(0)}
SOFTMAX = node("Softmax", ["z"], ["p"])


def model(*tail, w=W, b=0, x=("f", SHAPE), y="f", head=(), **constants):
    """The tail turns z = w · x + b into y. The head turns x into `seen`."""
    nodes = [
        *(head or [node("Identity", ["x"], ["seen"])]),
        node("Reshape", ["seen", "rows"], ["flat"]),
        node("Gemm", ["flat", "w", "b"], ["z"]),
        *(tail or [node("Identity", ["z"], ["y"])]),
    ]
    weights = {"w": np.float32(w), "b": np.full(w.shape[1], b, "f"), "rows": [-1, len(w)]}
    return toys.graph(nodes, {"x": x}, {"y": (y, None)}, **weights, **constants)


def zipped():
    zipmap = node("ZipMap", ["p"], ["y"], domain="ai.onnx.ml", classlabels_strings=list("abc"))
    proto = onnx.load_from_string(model(SOFTMAX, zipmap))
    scores = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    rows = helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.STRING, scores))
    proto.graph.output[0].type.CopyFrom(rows)
    proto.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    return proto.SerializeToString()


QUANTISE = node("QuantizeLinear", ["p", "step", "zero"], ["q"])
INT8_INPUT = model(
    head=[node("DequantizeLinear", ["x", "step", "zero"], ["seen"])],
    x=("int8", SHAPE),
    step=np.float32(1 / 255),
    zero=np.int8(-128),
)
PIXEL_BY_PIXEL = W.reshape(3, -1, 3).transpose(1, 0, 2).reshape(-1, 3)
EXPORTS = {
    "percentages": (model(SOFTMAX, node("Mul", ["p", "c"], ["y"]), c=np.float32(100)), {}),
    "ZipMap": (zipped(), {}),
    "uint8 scores": (model(SOFTMAX, QUANTISE, node("Identity", ["q"], ["y"]), y="B", **BYTE), {}),
    "int8 softmax": (
        model(SOFTMAX, QUANTISE, node("DequantizeLinear", ["q", "step", "zero"], ["y"]), **BYTE),
        {},
    ),
    "uint8 logits": (
        model(
            node("QuantizeLinear", ["z", "step", "zero"], ["y"]),
            y="B",
            step=np.float32(0.055),
            zero=np.uint8(10),
        ),
        {},
    ),
    "int8 input": (INT8_INPUT, {}),
    "flat input": (model(x=("f", ["n", len(W)])), {"size": (24, 24), "layout": "nchw"}),
    "flat input, pixel by pixel": (
        model(w=PIXEL_BY_PIXEL, x=("f", ["n", len(W)])),
        {"size": (24, 24), "layout": "nhwc"},
    ),
    "no batch axis": (model(x=("f", SHAPE[1:])), {}),
    "no batch axis, channels last": (model(w=PIXEL_BY_PIXEL, x=("f", [24, 24, 3])), {}),
}


@pytest.fixture(scope="module")
def plain():
    return explain(model(), UNIT)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_plain_models_result(name, plain):
    result, saliency = explain(EXPORTS[name][0], UNIT | EXPORTS[name][1])
    assert result.target.index == plain[0].target.index == 1
    assert result.target.probability == pytest.approx(plain[0].target.probability, abs=1e-4)
    assert toys.correlation(saliency, plain[1]) > 0.995
    assert result.target.label == ("b" if name == "ZipMap" else None)


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_a_softmax_that_onnx_runtime_quantised_is_read_at_its_logits(tmp_path, form):
    class Calibration:
        batches = iter([{"x": np.float32([np.zeros(SHAPE[1:]), np.ones(SHAPE[1:])])}])

        def get_next(self):
            return next(self.batches, None)

    exact = toys.linear_onnx(12 * toys.planted_weights(), last="Softmax")
    (tmp_path / "float.onnx").write_bytes(exact)
    quantize_static(tmp_path / "float.onnx", tmp_path / "int8.onnx", Calibration(), form)
    _, saliency = explain((tmp_path / "int8.onnx").read_bytes(), UNIT)
    assert toys.correlation(saliency, explain(exact, UNIT)[1]) > 0.99


def test_external_weights_are_found_when_the_logits_are_read(tmp_path, plain):
    proto = onnx.load_from_string(model(SOFTMAX, node("Identity", ["p"], ["y"])))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    np.testing.assert_allclose(explain(str(tmp_path / "m.onnx"), UNIT)[1], plain[1], atol=1e-5)


def test_a_softmax_over_another_axis_is_not_taken_for_the_classes():
    twice = [
        node("Reshape", ["z", "pairs"], ["paired"]),
        node("Softmax", ["paired"], ["p"], axis=2),
        node("Flatten", ["p"], ["y"]),
    ]
    result, _ = explain(model(*twice, w=W[:, [0, 1, 0, 2]], pairs=[-1, 2, 2]), UNIT, target=3)
    patch = toys.photo_levels()[toys.PLANTED[::-1]] / 255
    assert result.target.probability == pytest.approx(1 / (1 + np.exp(-0.12 * patch.sum())), 1e-4)


def features(width):
    return np.random.default_rng(0).normal(0, 0.05, (len(W), width))


def then(operator, **attributes):
    return node(operator, ["z"], ["y"], **attributes)


INDEX = [node("ArgMax", ["z"], ["i"], axis=1), node("Cast", ["i"], ["y"], to=TensorProto.FLOAT)]
AGE = [node("Sigmoid", ["z"], ["p"]), node("Mul", ["p", "c"], ["y"])]
NOT_CLASS_SCORES = {
    "an age": (model(w=4 * W[:, 1:2], b=20), "regression"),
    "a rating near 5": (model(w=W[:, 1:2] / 10, b=5), "regression"),
    "a count": (model(then("Relu"), w=W[:, 1:2] / 20), "regression"),
    "a scaled sigmoid": (model(*AGE, w=W[:, 1:2], c=np.float32(100)), "spec.score_scale"),
    "a box's corners": (model(w=features(4), b=100), "regression"),
    "a class index": (model(*INDEX), "class labels"),
    "a wide embedding": (model(w=features(1024)), "embedding"),
    "a unit embedding": (model(then("LpNormalization"), w=features(100)), "embedding"),
    "features": (model(then("HardSwish"), w=features(100)), "features"),
}


@pytest.mark.parametrize("name", NOT_CLASS_SCORES)
def test_other_numbers_than_class_scores_are_refused(name):
    with pytest.raises(SaliqError, match=NOT_CLASS_SCORES[name][1]):
        explain(NOT_CLASS_SCORES[name][0], UNIT)


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        ("a rating near 5", {"output": "logits"}),
        ("a scaled sigmoid", {"score_scale": 100}),
        ("a wide embedding", {"output": "logits"}),
        ("a wide embedding", {"labels": [str(n) for n in range(1024)]}),
    ],
)
def test_what_a_refusal_says_to_state_works(name, stated):
    result, saliency = explain(NOT_CLASS_SCORES[name][0], UNIT | stated)
    assert 0 < result.target.probability < 1
    assert "embedding" in name or toys.inside(toys.peak(saliency))


POOLED = [
    node("Relu", ["z"], ["r"]),
    node("Reshape", ["r", "maps"], ["m"]),
    node("GlobalAveragePool", ["m"], ["y"]),
]


@pytest.mark.parametrize(
    "bare",
    [
        model(),
        model(w=W[:, 1:2], b=-5),
        model(w=W[:, 1:2], b=-16),
        model(w=features(1000)),
        model(*POOLED, w=4 * features(1000), maps=[-1, 1000, 1, 1]),  # As SqueezeNet ends.
    ],
    ids=["three", "one", "one that is always low", "a thousand", "pooled"],
)
def test_bare_logits_work_unaided_and_the_result_says_what_was_assumed(bare):
    assumed, stated = (explain(bare, UNIT | spec)[0] for spec in ({}, {"output": "logits"}))
    assert assumed.target == stated.target
    assert sum("taken for the logit" in note for note in assumed.notes) == 1
    assert not any("taken for" in note for note in stated.notes)


@pytest.mark.parametrize(
    ("onnx_file", "spec", "words"),
    [
        (INT8_INPUT, {"preprocess": "raw"}, "become -128 and 64897"),
        (
            model(head=[node("Cast", ["x"], ["seen"], to=1)], x=("int8", SHAPE)),
            UNIT,
            "quantization",
        ),
        (EXPORTS["flat input"][0], UNIT, "spec.size and spec.channels"),
        (EXPORTS["flat input"][0], UNIT | {"size": (24, 24)}, "spec.layout"),
    ],
    ids=["wrong range", "unknown scale", "unknown size", "unknown order"],
)
def test_an_input_that_cannot_be_known_is_asked_for(onnx_file, spec, words):
    with pytest.raises(SaliqError, match=words):
        explain(onnx_file, spec)


def test_dropout_that_was_left_on_is_named():
    dropout = node("Dropout", ["z", "ratio", "on"], ["y"])
    with pytest.raises(SaliqError, match=r"do not repeat.*dropout"):
        explain(model(dropout, ratio=np.float32(0.3), on=True), UNIT)
    assert explain(model(dropout, ratio=np.float32(0.3), on=False), UNIT)[0].target.index == 1
