from base64 import b64encode
from io import BytesIO

import numpy as np
from PIL import Image

from saliq_service.api.instances import unpack
from tests.support import toys
from tests.support.processes import assert_problem

B64 = {"b64": b64encode(toys.photo()).decode()}
LEVELS = np.asarray(Image.open(BytesIO(toys.photo())), float)
PLAN = {"target": 1, "budget": 300}


def explain(api, model, *instances, **parameters):
    body = {"instances": instances, "parameters": parameters}
    return api.post(f"/v1/models/{model}:explain", json=body)


def test_each_form_of_instance_gives_the_ordinary_explanation(api, planted):
    tensor = (LEVELS / 255).transpose(2, 0, 1).tolist()
    forms = B64, {"image_bytes": B64, "key": "1"}, {"data": B64["b64"]}, tensor, {"x": tensor}
    reply, ordinary = explain(api, planted, *forms, **PLAN).json(), api.explain(planted, **PLAN)
    assert reply["predictions"] == [ordinary["result"]["top"]] * len(forms)
    for each in reply["explanations"]:
        np.testing.assert_array_equal(each["map"], api.array(ordinary))
        assert api.poll(each)["status"] == "succeeded"


def test_a_tensor_is_neither_normalised_nor_cropped_again(api):
    onnx = toys.linear_onnx(toys.planted_weights().transpose(0, 2, 3, 1) / 100)
    tensor = LEVELS[..., ::-1] - [103.939, 116.779, 123.68]
    cropping = api.model(onnx, preprocess="caffe", resize="center-crop", crop=0.8)
    (found,) = explain(api, cropping, tensor.tolist(), **PLAN).json()["explanations"]
    ordinary = api.explain(api.model(onnx, preprocess="caffe"), **PLAN)
    np.testing.assert_array_equal(found["map"], api.array(ordinary))


def test_a_tensor_goes_to_the_version_by_whose_spec_it_was_read(cluster, monkeypatch):
    api = cluster.up_with_api_here()
    model = api.model()

    def unpack_while_a_version_is_added(body, spec):
        fields, files = {"spec": '{"preprocess": "imagenet"}'}, {"file": toys.linear_onnx()}
        assert api.put(f"/v1/models/{model}", data=fields, files=files).status_code == 201
        return unpack(body, spec)

    monkeypatch.setattr("saliq_service.api.instances.unpack", unpack_while_a_version_is_added)
    tensor = (LEVELS / 255).transpose(2, 0, 1).tolist()
    (found,) = explain(api, model, tensor, **PLAN).json()["explanations"]
    assert (found["request"]["model"], found["model_version"]) == (model, 1)


def test_one_bad_instance_refuses_them_all(api, planted):
    before = api.get("/v1/explanations?limit=1").json()["items"]
    for bad, words in (
        (
            LEVELS.tolist(),
            "instances[1]: a file in base64 is needed, or numbers of shape [3, 24, 24]",
        ),
        (LEVELS.transpose(2, 0, 1).tolist(), "not an image under the model's spec.preprocess"),
        ({"b64": "AAAA"}, "not an image"),
    ):
        assert_problem(explain(api, planted, B64, bad), 422, "invalid-image", words)
    assert api.get("/v1/explanations?limit=1").json()["items"] == before
    assert_problem(explain(api, "none", B64), 404, "not-found")
