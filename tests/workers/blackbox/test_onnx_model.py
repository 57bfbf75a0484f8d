import os

import numpy as np
import onnx
import pytest
from onnx import helper

from schemas.errors import SaliqError
from schemas.models import ModelSpec
from schemas.settings import Settings
from tests.support.toys import SIZE, graph, linear_onnx, random_image
from workers.blackbox.onnx_session import cuda_works
from workers.blackbox.outputs import log_odds
from workers.blackbox.warm import WarmModels, load_bytes

W = np.random.default_rng(0).normal(0, 0.05, (4, 3, SIZE, SIZE)).astype("f")
IMAGES = np.stack([random_image(seed=seed) for seed in range(5)])
IMAGES = np.rint(IMAGES * 255) / np.float32(255)


def load(model, device="auto", **spec):
    return load_bytes(model, ModelSpec(**{"preprocess": "unit"} | spec), Settings(device=device))


def expected(tensor=IMAGES, weights=W, kind="logits"):
    return log_odds(np.tensordot(tensor, weights, [(1, 2, 3)] * 2).astype("d"), kind)


@pytest.mark.parametrize(
    ("model", "spec", "found"),
    [
        (linear_onnx(W), {}, {"output": "logits", "size": (SIZE, SIZE), "classes": 4}),
        (linear_onnx(W, last="Softmax"), {}, {"output": "probabilities"}),
        (linear_onnx(W, last="LogSoftmax"), {}, {"output": "logits"}),
        (linear_onnx(W.transpose(0, 2, 3, 1)), {}, {"layout": "nhwc"}),
        (linear_onnx(W, shape=[1, 3, SIZE, SIZE]), {}, {"fixed_batch": 1}),
        (linear_onnx(W, shape=[4, 3, SIZE, SIZE]), {}, {"fixed_batch": 4}),
        (linear_onnx(W, shape=["n", 3, "h", "w"]), {"size": (SIZE, SIZE)}, {"layout": "nchw"}),
        (linear_onnx(W, dtype="float16"), {}, {"dtype": "float16"}),
        (linear_onnx(W / 255, dtype="uint8"), {"preprocess": None}, {"preprocess": "raw"}),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else "-".join(map(str, value.values())),
)
def test_every_form_of_one_model_gives_its_scores(model, spec, found):
    box = load(model, **spec)
    assert {name: getattr(box.spec, name) for name in found} == found
    np.testing.assert_allclose(box(IMAGES.copy()), expected(), atol=2e-3)


def test_sigmoids_are_read_as_independent_classes():
    box = load(linear_onnx(W, last="Sigmoid"))
    np.testing.assert_allclose(box(IMAGES.copy()), expected(kind="multilabel-logits"), atol=1e-4)


def test_logits_that_happen_to_lie_in_0_to_1_are_still_logits():
    assert load(linear_onnx(np.abs(W) / 100)).spec.output == "logits"


def per_channel(*values):
    return np.reshape(values, (3, 1, 1))


@pytest.mark.parametrize(
    ("spec", "tensor"),
    [
        ({"preprocess": "signed"}, 2 * IMAGES - 1),
        ({"preprocess": "raw"}, 255 * IMAGES),
        ({"preprocess": "caffe"}, 255 * IMAGES[:, ::-1] - per_channel(103.939, 116.779, 123.68)),
        (
            {"preprocess": "imagenet"},
            (IMAGES - per_channel(0.485, 0.456, 0.406)) / per_channel(0.229, 0.224, 0.225),
        ),
        ({"preprocess": {"mean": [0.1], "std": [0.25]}}, (IMAGES - 0.1) * 4),
    ],
)
def test_normalisation(spec, tensor):
    box = load(linear_onnx(W), **spec)
    np.testing.assert_allclose(box(IMAGES.copy()), expected(tensor), atol=2e-3)


def passthrough(dtype, shape):
    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    return graph(nodes, {"x": (dtype, shape)}, {"y": (dtype, shape)})


@pytest.mark.parametrize(
    ("model", "spec", "words"),
    [
        (b"not a model", {}, "cannot load"),
        (linear_onnx(W), {"preprocess": None}, "imagenet, unit, signed, raw, caffe"),
        (linear_onnx(W), {"labels": ["a"]}, "1 entries, for 4 classes"),
        (linear_onnx(W), {"size": (8, 8)}, "does not fit"),
        (linear_onnx(W), {"output": "probabilities"}, "outside 0..1"),
        (linear_onnx(W), {"output_name": "z"}, "spec.output_name"),
        (linear_onnx(W[:, :1]), {"preprocess": "imagenet"}, "1 channel"),
        (linear_onnx(W, shape=["n", 3, "h", "w"]), {}, "spec.size"),
        (linear_onnx(W * np.nan), {}, "NaN"),
        (passthrough("float32", ["n", "features"]), {}, "An image classifier is needed"),
        (passthrough("uint8", ["n", 3, 1, 1]), {}, "Floating-point class scores"),
        (passthrough("float32", ["n", 3, 8, 8]), {}, "one row of class scores"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_cannot_be_read_right_is_refused(model, spec, words):
    with pytest.raises(SaliqError, match=words):
        load(model, **spec)


@pytest.mark.parametrize("location", ["weights.bin", "{}/weights.bin", "../..{}/weights.bin"])
def test_an_upload_cannot_take_its_weights_from_our_files(location, tmp_path, monkeypatch):
    model = onnx.load_from_string(linear_onnx(W))
    (weights,) = model.graph.initializer
    (tmp_path / "weights.bin").write_bytes(weights.raw_data)
    onnx.external_data_helper.set_external_data(weights, location.format(tmp_path))
    weights.ClearField("raw_data")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SaliqError, match="cannot load"):
        load(model.SerializeToString())


@pytest.mark.skipif(cuda_works(), reason="needs a machine without CUDA")
def test_without_cuda_the_cpu_is_reported_and_a_demand_for_cuda_fails():
    assert load(linear_onnx(W)).device == "cpu"
    with pytest.raises(SaliqError, match="cannot use CUDA"):
        load(linear_onnx(W), device="cuda")


@pytest.mark.skipif(not cuda_works(), reason="needs an NVIDIA GPU and the gpu extra")
def test_cuda_gives_the_cpus_scores():
    box = load(linear_onnx(W))
    assert box.device == "cuda"
    np.testing.assert_allclose(box(IMAGES.copy()), expected(), atol=1e-4)


def test_telemetry_is_off():
    assert os.environ["ORT_DISABLE_TELEMETRY"] == os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1"


def test_the_least_recently_used_model_leaves_the_cache():
    warm, loaded = WarmModels(2), []
    for name in "abacab":
        warm.get(name, lambda name=name: loaded.append(name) or name)
    assert loaded == list("abcb")
