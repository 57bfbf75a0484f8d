from hashlib import sha256

from tests.support import toys
from tests.support.processes import assert_problem


def ids(api):
    return {model["id"] for model in api.get("/v1/models").json()["items"]}


def model_files(api):
    return set(api.data_dir.glob("blobs/models/*/*"))


def test_upload_list_and_delete(api):
    onnx, before = toys.linear_onnx(last="Softmax"), model_files(api)
    reply = api.upload(onnx, "mine", mean=[0.5], std=[0.25])
    assert reply.status_code == 201
    model = api.get(reply.headers["location"]).json()
    assert model == reply.json()
    assert (model["sha256"], model["spec"]["output"]) == (sha256(onnx).hexdigest(), "probabilities")
    assert ids(api) >= {"mine", "mobilenet-v3-small", "resnet-18", "resnet-50"}
    explanation = api.explain("mine")
    assert_problem(api.upload(onnx, "mine", preprocess="unit"), 409, "conflict")
    assert api.delete("/v1/models/mine").status_code == 204
    assert "mine" not in ids(api)
    assert model_files(api) == before
    assert_problem(api.get("/v1/models/mine"), 404, "not-found")
    assert api.array(explanation).any()


def test_an_id_used_again_names_the_new_model(api):
    maps = []
    for sign in (1, -1):
        api.model(toys.linear_onnx(sign * toys.planted_weights()), id="reused")
        maps.append(api.array(api.explain("reused", target=1)))
        api.delete("/v1/models/reused")
    assert maps[0][toys.PLANTED].mean() > 0 > maps[1][toys.PLANTED].mean()


def test_a_refused_upload_leaves_nothing(api):
    before, onnx = (ids(api), model_files(api)), toys.linear_onnx()
    assert_problem(api.upload(b"junk", preprocess="unit"), 422, "invalid-model", "cannot load")
    assert_problem(api.upload(onnx), 422, "invalid-model", "imagenet, unit")
    assert_problem(api.upload(onnx, "../up"), 422, "invalid-request", "id")
    assert_problem(api.upload(onnx, mean=[123], std=[58]), 422, "invalid-request", "by 255")
    assert (ids(api), model_files(api)) == before


def test_a_built_in_model_stays(api):
    assert_problem(api.delete("/v1/models/resnet-18"), 409, "conflict", "built in")
    assert_problem(api.upload(b"x", "resnet-18"), 409, "conflict")


def test_a_queued_explanation_fails_once_its_model_is_gone(api, planted):
    model = api.model()
    blocker = api.under_way(planted)
    waiting = api.submit(model).json()
    api.delete(f"/v1/models/{model}")
    api.post(blocker["links"]["cancel"])
    assert "was deleted" in api.poll(waiting, wait=60)["error"]["detail"]
