"""Every kind of black box says whether a class is its answer for whole images."""

import numpy as np
import pytest
from scipy.special import softmax

import saliq
from saliq_schemas.explanations import Prediction
from tests.support import toys
from tests.support.endpoints import IMAGE, endpoint, hugging_face

IMAGES = np.zeros((3, 3, toys.SIZE, toys.SIZE), np.float32)
IMAGES[[0, 2], :, *toys.PLANTED] = 1
IMAGES[1, :, *toys.PLANTED[::-1]] = 1


def is_the_answer(model, **named):
    of = Prediction(**{"index": None, "label": None, "probability": None} | named)
    return (model.source.leads(IMAGES, of, lambda: None) > 0).tolist()


@pytest.mark.parametrize("shape", [None, [2, 3, toys.SIZE, toys.SIZE]], ids=["free", "fixed"])
def test_an_onnx_file_answers_with_any_batch_size(tmp_path, shape):
    (tmp_path / "toy.onnx").write_bytes(toys.linear_onnx(shape=shape))
    model = saliq.Model(tmp_path / "toy.onnx", preprocess="unit", output="logits")
    assert is_the_answer(model, index=1) == [True, False, True]


def test_an_endpoint_that_lists_only_its_top_label_answers_too():
    def model(images):
        return softmax(toys.predictor(toys.linear_onnx())(images), axis=1)

    with (
        endpoint(model, listing=hugging_face(top=1)) as server,
        saliq.Model(server.url + IMAGE, size=(toys.SIZE, toys.SIZE)) as remote,
    ):
        assert is_the_answer(remote, label="c1") == [True, False, True]
        assert is_the_answer(remote, label="c2") == [False, True, False]
