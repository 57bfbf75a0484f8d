import dataclasses

import pytest
from scipy.special import expit

from schemas.errors import SaliqError
from schemas.settings import Settings
from service.all_in_one import SAMPLE
from workers import images
from workers.blackbox.hub import built_in_onnx
from workers.blackbox.warm import load_bytes
from workers.catalogue import BUILT_IN, built_in_models

# The sample's top class and probability, as timm 1.0.32 computes them from the same pixels.
TIMM = {"mobilenet-v3-small": (285, 0.6938), "resnet-18": (285, 0.9950), "resnet-50": (285, 0.9976)}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_model_agrees_with_its_publishers_implementation(name):
    model = built_in_models()[name]
    pixels, _ = images.fit(images.decode(SAMPLE.read_bytes()), model.spec)
    (scores,) = load_bytes(built_in_onnx(name), model.spec, Settings())(pixels[None])
    assert (scores.argmax(), expit(scores.max())) == pytest.approx(TIMM[name], abs=1e-3)


def test_other_weights_than_the_pinned_ones_are_refused(monkeypatch):
    name = "mobilenet-v3-small"
    monkeypatch.setitem(BUILT_IN, name, dataclasses.replace(BUILT_IN[name], sha256="0" * 64))
    with pytest.raises(SaliqError, match="not the ones"):
        built_in_onnx(name)
