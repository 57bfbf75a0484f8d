import dataclasses

import pytest
from scipy.special import expit

from saliq import imaging
from saliq.imaging import framing
from saliq.models.builtin.catalogue import BUILT_IN, built_in_models
from saliq.models.builtin.weights import built_in_onnx
from saliq_schemas.errors import SaliqError
from saliq_service.launch.all_in_one import SAMPLE
from tests.support.local import built_in
from tests.support.toys import on_pixels

# The sample's top class and probability, as timm 1.0.32 computes them from the same pixels.
TIMM = {"mobilenet-v3-small": (285, 0.6938), "resnet-18": (285, 0.9950), "resnet-50": (285, 0.9976)}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_model_agrees_with_its_publishers_implementation(name):
    model = built_in_models()[name]
    pixels, _ = framing.fit(imaging.decode(SAMPLE.read_bytes()), model.spec)
    (scores,) = on_pixels(built_in(name), pixels[None])
    assert (scores.argmax(), expit(scores.max())) == pytest.approx(TIMM[name], abs=1e-3)


def test_other_weights_than_the_pinned_ones_are_refused(monkeypatch):
    name = "mobilenet-v3-small"
    monkeypatch.setitem(BUILT_IN, name, dataclasses.replace(BUILT_IN[name], sha256="0" * 64))
    with pytest.raises(SaliqError, match="not the ones"):
        built_in_onnx(name)
