"""A page can point at the control that a refusal concerns."""

from tests.support import toys


def only_error(reply):
    (error,) = reply.json()["errors"]
    return error


def test_a_refusal_names_its_field_wherever_it_was_made(api, planted):
    assert only_error(api.submit(planted, budget=3))["field"] == "budget"
    assert only_error(api.submit(planted, target=1, contrast=1))["field"] == "contrast"
    assert only_error(api.get("/v1/audits?skip=-1"))["field"] == "skip"
    by_a_worker = only_error(api.upload(toys.linear_onnx()))
    assert by_a_worker["field"] == "spec.preprocess"
    assert "Give the normalisation: one of imagenet" in by_a_worker["detail"]


def test_an_unclear_class_comes_with_choices(api):
    error = only_error(api.submit("resnet-18", contrast="crane"))
    assert error["field"] == "contrast"
    assert error["choices"][0] == {"index": 134, "label": "crane", "hint": "the bird"}
