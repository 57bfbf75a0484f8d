import json
import re
from base64 import b64encode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from tests.support import toys
from tests.support.processes import LONG, assert_problem, serving


def test_submit_poll_and_download(api, planted):
    reply = api.submit(planted, toys.photo(96, 48))
    assert (reply.status_code, reply.json()["status"]) == (202, "queued")
    done = api.get(reply.headers["location"], headers={"Prefer": "wait=60"}).json()
    request, result, links = done["request"], done["result"], done["links"]
    assert (done["status"], done["progress"]) == ("succeeded", 1)
    assert done["created_at"] < done["started_at"] < done["finished_at"]
    assert (request["method"], request["budget"], request["seed"]) == ("leg-tv", 1000, 0)
    assert None not in request["options"].values()
    assert result["target"] == result["top"][0]
    assert (result["target"]["label"], result["flat"]) == ("Lamp, light", False)
    assert result["region"] == {"x": 0, "y": 0, "width": 96, "height": 48}
    assert result["model_calls"] <= 1000
    saliency, arrays = api.array(done), api.array(done, "arrays")
    assert (saliency.dtype, saliency.shape) == (np.float32, (24, 24))
    assert toys.inside(toys.peak(saliency))
    cuts = {"cells", "frames", "guides", "drop_shares"}
    assert set(arrays) == {"statistic", "leg", "standard_error", "leg_tv", "signed"} | cuts
    assert arrays["leg_tv"].shape == (1, *request["options"]["grid"])
    np.testing.assert_array_equal(api.get(links["map_json"]).json()["map"], saliency)
    for link, size in (("heatmap", (24, 24)), ("overlay", (96, 48))):
        picture = api.get(links[link])
        assert picture.headers["content-type"] == "image/png"
        assert Image.open(BytesIO(picture.content)).size == size


def test_a_json_body_gives_the_forms_map(api, planted):
    fields = {"target": "lamp", "seed": 3, "method": "leg", "options": {"basis": "pixel"}}
    body = {"model": planted, "image": b64encode(toys.photo()).decode()} | fields
    reply = api.post("/v1/explanations", json=body, headers={"Prefer": "respond-async, wait=60"})
    assert reply.status_code == 200
    np.testing.assert_array_equal(
        api.array(reply.json()), api.array(api.explain(planted, **fields))
    )


def test_a_contrast_is_the_difference_of_two_targets(api, planted):
    """A finer grid would be cut by each target's own scores."""

    def leg(**classes):
        return api.array(api.explain(planted, method="leg", options={"grid": [6, 6]}, **classes))

    contrast = leg(target=1, contrast="other corner")
    np.testing.assert_allclose(contrast, leg(target=1) - leg(target=2), atol=1e-6)
    assert contrast.any()


def test_two_classes_are_pictured_by_their_sign(api):
    model = api.model(toys.linear_onnx(toys.planted_weights()[1:2], last="Sigmoid"))
    for target, sign in ((1, 1), (0, -1)):
        done = api.explain(model, target=target, options={"basis": "pixel"})
        assert (done["result"]["map_kind"], done["result"]["picture_kind"]) == (
            "magnitude",
            "signed",
        )
        assert sign * api.array(done, "arrays")["signed"][toys.PLANTED].mean() > 0


def test_events_follow_it_to_the_end(api, planted):
    explanation = api.submit(planted, budget=300_000).json()
    with api.stream("GET", explanation["links"]["events"]) as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        events = [json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")]
    progress = [event["progress"] for event in events]
    assert progress == sorted(progress)
    assert any(0 < share < 1 for share in progress)
    assert events[-1] == api.poll(explanation)
    assert events[-1]["status"] == "succeeded"


def test_cancel_frees_the_worker(tmp_path):
    with serving(tmp_path, env={"SALIQ_AT_ONCE": "1"}) as api:
        planted = api.model()
        running = api.under_way(planted)
        reply = api.submit(planted, wait=1, **LONG)
        assert reply.status_code == 202
        queued = reply.json()
        assert_problem(api.get(f"{running['links']['self']}/map.npy"), 409, "conflict", "running")
        for explanation in (queued, running, running):
            assert api.post(explanation["links"]["cancel"]).json()["status"] == "canceled"
        done = api.explain(planted)
        assert api.poll(queued)["started_at"] is None
        assert api.poll(running)["result"] is None
        assert_problem(api.post(done["links"]["cancel"]), 409, "conflict", "succeeded")


def test_erasing_removes_the_record_and_every_file(api, planted):
    for start in (api.explain, api.under_way):
        explanation = start(planted)
        assert list(api.data_dir.rglob(f"{explanation['id']}/*"))
        assert api.delete(explanation["links"]["self"]).status_code == 204
        api.explain(planted)
        assert not list(api.data_dir.rglob(f"{explanation['id']}/*"))
        for part in ("", "/events", "/map.npy"):
            assert_problem(api.get(explanation["links"]["self"] + part), 404, "not-found")


def test_the_list_is_paged_newest_first(api, planted):
    made = [api.explain(planted, budget=100)["id"] for _ in range(4)]
    first = api.get("/v1/explanations?limit=2").json()
    second = api.get(first["next"]).json()
    assert [item["id"] for item in first["items"] + second["items"]] == made[::-1]


@pytest.mark.parametrize(
    ("fields", "cause", "words"),
    [
        ({"image": b"%PDF-1.4"}, "invalid-image", "not an image"),
        ({"model": "nope"}, "unknown-model", "'nope'"),
        ({"target": "lamb"}, "unknown-class", "'Lamp' (1)"),
        ({"contrast": 3}, "unknown-class", "0 to 2"),
        ({"target": 1, "contrast": "light"}, "invalid-request", "different classes"),
        ({"budget": 33}, "budget-too-small", "needs 34"),
        (
            {"budget": 99, "options": {"basis": "pixel", "grid": [20, 20]}},
            "budget-too-small",
            "coarser",
        ),
        ({"budget": 10**7}, "invalid-request", "budget"),
        ({"options": {"grid": [25, 2]}}, "invalid-request", "24 × 24"),
        ({"options": {"sigmaa": 1}}, "invalid-request", "options.sigmaa"),
        ({"options": {"penalty": 2}}, "invalid-request", "from 0 to 1"),
        ({"options": "{grid"}, "invalid-request", "not valid JSON"),
        ({"method": "leg", "options": {"penalty": 0.1}}, "invalid-request", "only leg-tv"),
        ({"method": "key-mask", "options": {"sigma": 0.1}}, "invalid-request", "options.sigma"),
        ({"method": "magic"}, "invalid-request", "'leg-tv'"),
    ],
)
def test_bad_input_is_refused_at_submission(api, planted, fields, cause, words):
    before = api.get("/v1/explanations").json()
    assert_problem(api.submit(**{"model": planted} | fields), 422, cause, words)
    assert api.get("/v1/explanations").json() == before


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"content": b"[1]"}, "JSON object"),
        ({"content": b"\xff\xd8\xff"}, "not valid JSON"),
        ({"content": rb'{"model": "\ud800"}'}, "not valid JSON"),
        ({"json": {"model": "m", "image": 5}}, "base64"),
        ({"data": {"model": "m", "image": "cat.jpg"}}, "image=@"),
        ({"files": {"model": (None, "m"), "image": (None, "cat.jpg")}}, "send it as a file"),
        ({"json": {"model": "m", "target": True}}, "target"),
    ],
)
def test_a_malformed_body_is_refused(api, body, words):
    assert_problem(api.post("/v1/explanations", **body), 422, "invalid-request", words)


@pytest.mark.parametrize("mebibytes", [65, 100])
def test_an_oversized_image_is_refused(api, planted, mebibytes):
    assert_problem(api.submit(planted, bytes(mebibytes << 20)), 413, "too-large", "64 MiB")


def test_nan_on_a_perturbed_image_fails_the_job_with_the_cause(api):
    model = api.model(toys.linear_onnx(first="Sqrt"))
    black = toys.encode(Image.new("RGB", (24, 24)))
    failed = api.submit(model, black, wait=60, options={"basis": "pixel"}).json()
    assert (failed["status"], failed["result"]) == ("failed", None)
    assert failed["error"]["type"].endswith("model-failed")
    assert "NaN" in failed["error"]["detail"]


def test_a_flat_model_gives_a_flat_map_that_says_so(api):
    done = api.explain(api.model(toys.linear_onnx(0 * toys.planted_weights())))
    assert done["result"]["flat"]
    assert "flat" in done["result"]["notes"][0]
    assert not api.array(done).any()
    assert api.get(done["links"]["overlay"]).status_code == 200


def test_every_reference_in_the_openapi_document_resolves(api):
    reply = api.get("/openapi.json")
    referenced = set(re.findall(r'"\$ref":"([^"]+)"', reply.text))
    defined = {f"#/components/schemas/{name}" for name in reply.json()["components"]["schemas"]}
    assert "#/components/schemas/ModelSpec" in referenced
    assert referenced <= defined
    body = reply.json()["paths"]["/v1/models"]["post"]["requestBody"]["content"]["application/json"]
    schemas = reply.json()["components"]["schemas"]
    upload = schemas[body["schema"]["$ref"].split("/")[-1]]
    spec = schemas[upload["properties"]["spec"]["$ref"].split("/")[-1]]
    assert spec["properties"]["headers"]["writeOnly"]


def test_an_unknown_route_is_a_problem_too(api):
    assert_problem(api.get("/v2/nothing"), 404, "blank")
