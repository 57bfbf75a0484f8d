"""Every task through a service, a gate and an audit."""

import json
import re
from base64 import b64encode
from hashlib import sha256
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

import saliq as library
from saliq.api.images import as_file
from saliq_schemas.tasks import QUANTITIES
from tests.service.test_records import fetch, verify
from tests.support import toys
from tests.support.endpoints import V2, endpoint
from tests.support.processes import assert_problem
from tests.support.tasks import EMBEDDING, INPUT, SEGMENTATION, TOYS, one_patch, two_patches
from tests.support.threads import gate, saliq

every_task = pytest.mark.parametrize("task", TOYS)
IMAGE, SECOND = as_file(two_patches()), as_file(one_patch())


@pytest.fixture(scope="module")
def models(api):
    return {task: api.model(toy.onnx, **toy.spec) for task, toy in TOYS.items()}


@pytest.fixture
def onnx_file(task, tmp_path):
    (tmp_path / "toy.onnx").write_bytes(TOYS[task].onnx)
    return tmp_path / "toy.onnx"


def post(api, files=(), **fields):
    return api.post(
        "/v1/explanations",
        data={"budget": 200} | fields,
        files={"image": IMAGE} | dict(files),
        headers={"Prefer": "wait=100"},
    )


@every_task
def test_a_service_gives_the_librarys_result_and_its_bundle_replays(
    api, models, task, onnx_file, tmp_path
):
    toy = TOYS[task]
    with library.Client(api.url) as client:
        served = client.explain(IMAGE, models[task], budget=200, **toy.request)
        client.get(served.id).save(tmp_path / "saved")
        state = api.get(f"/v1/explanations/{served.id}").json()
    here = toy.explain(onnx_file, budget=200)
    np.testing.assert_array_equal(served.map, here.map)
    ignored = {"timings"}
    assert served.result.model_dump(exclude=ignored) == here.result.model_dump(exclude=ignored)
    assert "differs by 0;" in verify(*fetch(api, state, tmp_path, "?model=true"), "--replay")
    for link in "view", "figure", "report":
        assert api.get(state["links"][link]).status_code == 200
    assert not re.search("log-odds|probabilit", api.get(state["links"]["view"]).text)


def test_a_second_image_is_stored_signed_and_erased_with_its_explanation(api, models):
    def stored():
        return [path for path in api.data_dir.rglob("compare_to") if done["id"] in str(path)]

    done = post(api, {"compare_to": SECOND}, model=models["embedding"]).json()
    assert done["request"]["compare_to"] == sha256(SECOND).hexdigest()
    assert done["result"]["similarity"] < 0.9
    assert ZipFile(BytesIO(api.get(done["links"]["bundle"]).content)).read("compare_to") == SECOND
    assert [path.read_bytes() for path in stored()] == [SECOND]
    api.delete(done["links"]["self"])
    assert not stored()


def test_an_idempotency_key_covers_the_second_image(api, models):
    def send(second):
        files = {"image": IMAGE, "compare_to": second}
        body = {name: b64encode(file).decode() for name, file in files.items()}
        body |= {"model": models["embedding"], "budget": 200}
        return api.post("/v1/explanations", json=body, headers={"Idempotency-Key": "second"})

    assert send(SECOND).json()["id"] == send(SECOND).json()["id"]
    assert "another request" in send(IMAGE).json()["detail"]


def test_a_form_takes_a_box(api, models):
    done = post(api, model=models["segmentation"], box="0,12,12,12").json()
    assert done["result"]["box"] == [4, 14, 6, 6]


def test_what_cannot_work_is_refused_before_it_is_queued(api, models, planted):
    def refused(reply, words):
        assert reply.status_code in (400, 415, 422), reply.text
        assert words in reply.json()["detail"]

    embedder, digest = models["embedding"], sha256(SECOND).hexdigest()
    refused(post(api, {"compare_to": b"no image"}, model=embedder), "compare_to: ")
    refused(post(api, model=embedder, compare_to="other.png"), "-F compare_to=@PATH")
    refused(post(api, {"compare_to": SECOND}, model=planted), "a model for classification")
    refused(post(api, model=models["segmentation"], box="30,0,5,5"), "outside the image")
    refused(post(api, model=models["segmentation"], box="1,2"), "x,y,width,height")
    refused(post(api, model=models["regression"]), "returns 2 values")
    refused(api.post("/v1/audits", json={"model": embedder, "compare_to": digest}), "an audit")
    call = {"instances": [{"b64": b64encode(IMAGE).decode()}], "parameters": {"compare_to": digest}}
    refused(api.post(f"/v1/models/{embedder}:explain", json=call), "needs the image itself")
    assert_problem(api.upload(SEGMENTATION.onnx, preprocess="unit"), 422, "model-failed", "task")


def test_a_url_in_a_request_takes_a_second_image(api):
    with endpoint(EMBEDDING.function) as server:
        spec = json.dumps(INPUT | EMBEDDING.spec)
        done = post(api, {"compare_to": SECOND}, url=server.url + V2, spec=spec).json()
    assert done["result"]["similarity"] == pytest.approx(EMBEDDING.explain().result.similarity)
    assert done["result"]["model_calls"] == server.calls <= 200


@pytest.mark.parametrize(
    ("task", "flags", "line"),
    [
        ("embedding", ["--compare-to", "second.png"], "embedding: similarity 0.814"),
        ("segmentation", ["--box", 12, 0, 12, 12], "red: score 0.966"),
    ],
)
def test_the_command(api, models, task, flags, line, onnx_file, tmp_path):
    (tmp_path / "image.png").write_bytes(IMAGE)
    (tmp_path / "second.png").write_bytes(SECOND)
    spec = json.dumps(INPUT | TOYS[task].spec)
    for model in [onnx_file, "--spec", spec], [models[task], "--server", api.url]:
        done = saliq(
            "explain", "image.png", "--budget", 200, *flags, "--model", *model, cwd=tmp_path
        )
        assert done.stdout.splitlines()[:1] == [line], done.stderr


@every_task
def test_an_audit_reports_the_tasks_own_number(api, models, task, onnx_file, tmp_path):
    toy, folder = TOYS[task], tmp_path / "images"
    folder.mkdir()
    (folder / "a.png").write_bytes(IMAGE)
    fields = {"budget": 200} | {n: v for n, v in toy.request.items() if n != "compare_to"}
    expected = toy.explain(onnx_file, **fields, compare_to=None).result.number
    with library.Client(api.url) as client:
        served = client.audit(folder, models[task], out=tmp_path / "served", **fields)
    local = library.audit(folder, onnx_file, INPUT | toy.spec, out=tmp_path / "local", **fields)
    for audit in served, local:
        (row,) = audit.rows
        assert (row.task, row.value, row.probability, row.error) == (task, expected, None, None)
        assert f">{QUANTITIES[task].capitalize()}</th>" in audit.report.read_text()
        assert "probability" not in audit.report.read_text()


def through_a_gate(task, model, tmp_path, *flags, **fields):
    """Return the explanation, and all that the gate has released."""
    toy = TOYS[task]
    owners = "--model", model, "--spec", json.dumps(INPUT | toy.spec), *flags
    with gate(tmp_path / "gate", *owners) as client:
        made = library.explain(IMAGE, client.url, client.spec, **toy.request | fields)
        key = made.save(tmp_path / "saved") / "signing-key.pem"
        images = {"image": IMAGE, "compare_to": toy.request.get("compare_to")}
        library.verify(key.parent, key, **images, replay=True, model=client.url, spec=client.spec)
    return made, json.loads(saliq("gate", "log", "--state-dir", tmp_path / "gate").stdout)


@every_task
def test_no_number_leaves_a_gate_by_default(task, onnx_file, tmp_path):
    made, logged = through_a_gate(task, onnx_file, tmp_path)
    assert toys.inside(toys.peak(made.map))
    assert (made.result.task, made.result.number, made.result.outline) == (task, None, None)
    release = logged["release"]
    assert release["scale_withheld"]
    assert np.abs(release["statistic"]).max() == 1
    assert release["answer"].keys() <= {"task"} | (
        {"box", "detections"} if task == "detection" else set()
    )
    assert all(each["score"] is None for each in release["answer"].get("detections", []))
    assert f"gate withholds the {QUANTITIES[task]}" in (tmp_path / "saved/report.html").read_text()


@every_task
def test_an_owner_may_release_the_answer_of_a_model_behind_a_url(task, tmp_path):
    with endpoint(TOYS[task].function) as server:
        made, _ = through_a_gate(task, server.url + V2, tmp_path, "--release-prediction")
    here = TOYS[task].explain(budget=200).result
    assert made.result.number == pytest.approx(here.number)
    assert (made.result.box, made.result.outline) == (here.box, here.outline)


@pytest.mark.parametrize("task", ["segmentation"])
def test_a_gate_refuses_a_class_that_is_not_predicted(task, onnx_file, tmp_path):
    with pytest.raises(library.SaliqError, match="--release-other-classes"):
        through_a_gate(task, onnx_file, tmp_path, target="green")


@pytest.mark.parametrize("task", ["embedding"])
def test_a_gate_tells_second_images_apart(task, onnx_file, tmp_path):
    spec = json.dumps(INPUT | EMBEDDING.spec)
    with gate(tmp_path, "--model", onnx_file, "--spec", spec, "--release-prediction") as client:
        first, second = (
            library.explain(IMAGE, client.url, client.spec, compare_to=each).result.similarity
            for each in (SECOND, IMAGE)
        )
    assert first < 0.9 < second
