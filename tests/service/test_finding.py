"""Names, metadata, thumbnails and the list's filters, through each interface."""

import json
from base64 import b64encode
from datetime import datetime, timedelta, timezone
from io import BytesIO
from uuid import uuid4

import numpy as np
import pytest
from PIL import Image

import saliq
from saliq.records import signing
from tests.support import threads, toys
from tests.support.processes import assert_problem

QUICK = {"budget": 100}


def upload(api, model, file_name, headers=None, **fields):
    fields = {"model": model, **QUICK, **fields}
    files, headers = {"image": (file_name, toys.photo())}, {"Prefer": "wait=60"} | (headers or {})
    return api.post("/v1/explanations", data=fields, files=files, headers=headers)


def names(api, **filters):
    reply = api.get("/v1/explanations", params=filters)
    return [each["name"] for each in reply.raise_for_status().json()["items"]]


def test_the_name_is_the_files_unless_one_is_given(api, planted):
    assert upload(api, planted, "Straße 1.png").json()["name"] == "Straße 1.png"
    assert upload(api, planted, "a.png", name="<b>mine</b>").json()["name"] == "<b>mine</b>"
    assert upload(api, planted, "x" * 2000 + ".png").json()["name"] == "x" * 1020 + ".png"
    body = {"model": planted, "image": b64encode(toys.photo()).decode(), **QUICK}
    unnamed = api.post("/v1/explanations", json=body).json()
    assert (unnamed["name"], unnamed["metadata"]) == (None, {})


def test_the_record_signs_the_name_and_the_metadata(api, planted):
    fields = {"metadata": '{"ward": "3"}', "metadata.visit.day": "9"}
    done = upload(api, planted, "scan.png", **fields).json()
    signed = signing.read(api.get(done["links"]["record"]).content).predicate
    for part in done, done["request"], signed:
        assert (part["name"], part["metadata"]) == ("scan.png", {"ward": "3", "visit.day": "9"})


def test_a_repeat_may_come_in_another_file_but_not_with_other_words(api, planted):
    once = {"Idempotency-Key": uuid4().hex}
    first = upload(api, planted, "tmp1.png", once).json()
    assert upload(api, planted, "tmp2.png", once).json()["id"] == first["id"]
    for other in ({"name": "mine"}, {"metadata.a": "b"}):
        assert upload(api, planted, "tmp1.png", once, **other).status_code == 422


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "x" * 1025},
        {"metadata": {"count": 1}},
        {"metadata": {"nested": {"a": "b"}}},
        {"metadata": {"": "b"}},
        {"metadata": {"a": "x" * 513}},
        {"metadata": {str(number): "" for number in range(33)}},
    ],
)
def test_a_name_or_metadata_past_its_limits_is_refused(api, planted, fields):
    assert_problem(api.submit(planted, **fields), 422, "invalid-request", next(iter(fields)))


def test_the_thumbnail_is_upright_and_there_before_the_result(api, planted):
    picture = Image.new("RGB", (1200, 600), "red")
    picture.paste("blue", (600, 0, 1200, 600))
    exif = Image.Exif()
    exif[0x0112] = 6  # It is to be turned clockwise.
    waiting = api.under_way(planted, image=toys.encode(picture, "JPEG", exif=exif))
    small = Image.open(BytesIO(api.get(waiting["links"]["thumbnail"]).content))
    assert (small.format, small.size, dict(small.getexif())) == ("JPEG", (128, 256), {})
    assert np.asarray(small)[[10, -10], 64].argmax(axis=1).tolist() == [0, 2]
    assert list(api.data_dir.rglob(f"{waiting['id']}/thumbnail.jpg"))
    api.delete(waiting["links"]["self"])
    assert_problem(api.get(waiting["links"]["thumbnail"]), 404, "not-found")


def test_a_thumbnail_shows_transparency_as_white(api, planted):
    picture = Image.new("P", (2000, 1000))
    picture.putpalette([0, 0, 0, 255, 0, 0])
    picture.paste(1, (0, 0, 1000, 1000))
    done = api.explain(planted, toys.encode(picture, transparency=0), **QUICK)
    small = np.asarray(Image.open(BytesIO(api.get(done["links"]["thumbnail"]).content)))
    assert np.allclose(small[64, [10, -10]], [[255, 0, 0], [255, 255, 255]], atol=3)


def test_filters_combine_and_the_next_page_keeps_them(api, planted):
    batch = {"metadata.batch & co": uuid4().hex}
    made = [
        upload(api, planted, name, target=target, **batch).json()
        for name, target in [("Cat+1.png", 1), ("dog.png", 1), ("cat+2.png", 2), ("CAT+3.png", 1)]
    ]
    filters = {"name": "cat+", "label": "LIGHT", "model": planted, "status": "succeeded"} | batch
    first = api.get("/v1/explanations", params=filters | {"limit": 1}).json()
    second = api.get(first["next"]).json()
    assert (first["items"] + second["items"], second["next"]) == ([made[3], made[0]], None)
    assert len(names(api, name="", status="", **batch)) == 4
    moment = datetime.fromisoformat(made[2]["created_at"])
    assert names(api, since=made[2]["created_at"], **batch) == ["CAT+3.png", "cat+2.png"]
    in_delhi = moment.astimezone(timezone(timedelta(hours=5.5))).isoformat()
    for until in (in_delhi, in_delhi.replace("+", " "), moment.replace(tzinfo=None).isoformat()):
        assert names(api, until=until, **batch) == ["dog.png", "Cat+1.png"]
    assert names(api, until="2020-01-01", **batch) == []


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("lable=cat", "lable"),
        ("status=done", "succeeded"),
        ("since=2027", "2027-01-31"),
        ("until=0001-01-01T00:00%2B05:00", "1970"),
        ("metadata=a", "metadata.KEY"),
        ("status=failed&status=queued", "one value"),
    ],
)
def test_a_filter_that_cannot_be_meant_so_is_refused(api, query, words):
    assert_problem(api.get(f"/v1/explanations?{query}"), 422, "invalid-request", words)


def test_the_client_and_the_command_name_and_find(api, planted, tmp_path, monkeypatch):
    monkeypatch.setattr("saliq.client.client.PAGE", 1)
    (path := tmp_path / "left eye.png").write_bytes(toys.photo())
    metadata = {"run": uuid4().hex, "note": ""}
    flags = "--metadata", f"run={metadata['run']}", "--metadata", '{"note": "a=b"}', "--budget", 100
    command = "explain", path, "--model", planted, "--server", api.url, "--name", "right eye"
    assert threads.saliq(*command, *flags, cwd=tmp_path).returncode == 0
    with saliq.Client(api.url) as client, path.open("rb") as file:
        first = client.explain(path, planted, metadata=metadata, **QUICK)
        assert (first.name, first.metadata, first.model) == (path.name, metadata, f"{planted}@1")
        second = client.submit(file, planted, metadata=metadata, **QUICK)
        found = client.list(name="EYE", metadata=metadata, since=second.created_at.date())
        assert [each.id for each in found] == [second.id, first.id]
        (by_command,) = client.list(metadata=metadata | {"note": "a=b"})
        assert by_command.name == "right eye"
        with pytest.raises(saliq.InvalidRequest, match="status"):
            client.list(status="done")


def test_the_library_names_an_explanation_after_its_file(tmp_path):
    (path := tmp_path / "left eye.png").write_bytes(toys.photo())
    (tmp_path / "m.onnx").write_bytes(toys.linear_onnx())
    model = saliq.Model(tmp_path / "m.onnx", preprocess="unit")
    folder = saliq.explain(path, model, metadata={"ward": "3"}, **QUICK).save(tmp_path / "out")
    signed = signing.read((folder / "record").read_bytes()).predicate
    for part in signed, json.loads((folder / "explanation.json").read_text()):
        assert (part["name"], part["metadata"]) == ("left eye.png", {"ward": "3"})
    assert saliq.explain(toys.photo(), model, **QUICK).name is None


def test_a_wait_counts_in_any_of_several_prefer_headers(api, planted):
    headers = [("Prefer", "respond-async"), ("Prefer", "wait=60")]
    fields, files = {"model": planted}, {"image": toys.photo()}
    reply = api.post("/v1/explanations", data=fields, files=files, headers=headers)
    assert (reply.status_code, reply.json()["status"]) == (200, "succeeded")
