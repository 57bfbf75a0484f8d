"""Two audits, compared by the command, the library and the service."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import saliq
from saliq.comparisons import report
from saliq_schemas.pem import new_private_pem, public_pem
from saliq_service.api.routes.comparisons import PAGE
from tests.service.audit.twins import CORNER, OBJECT, picture, twin
from tests.support import threads
from tests.support.processes import LONG, assert_problem

NAMES = ["<img src=x>\x1b.png", "b.png", "sub/c.png"]
LABELS = ["none", "<b>cat"]
QUICK = {"budget": 300}


def write_photos(folder, names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture(seed))
    return folder


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    """Both models always say "cat": one for the object, and one for the watermark."""
    folder = tmp_path_factory.mktemp("audits")
    write_photos(folder / "photos", NAMES)
    for name, place, seed in ("honest", OBJECT, 0), ("again", OBJECT, 1), ("cheat", CORNER, 0):
        (model := folder / f"{name}.onnx").write_bytes(twin(place))
        fields = {"preprocess": "unit", "labels": LABELS, "seed": seed, "out": folder / name}
        saliq.audit(folder / "photos", model, **fields, **QUICK)
    return folder


@pytest.fixture
def copy(audits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(audits / "again", tmp_path / "again")


def test_the_command_prints_the_ranking_and_writes_json_and_a_report(audits, tmp_path):
    done = threads.saliq("compare", audits / "honest", audits / "cheat", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "A is honest.onnx, and B is cheat.onnx." in done.stdout
    assert "3 images: 0 changed, 3 moved, 0 unchanged, 0 not compared" in done.stdout
    assert "\x1b" not in done.stdout
    items = json.loads((tmp_path / "honest-vs-cheat/comparison.json").read_text())["items"]
    sizes = [each["movement"]["share_b"] - each["movement"]["share_a"] for each in items]
    assert sizes == sorted(sizes, reverse=True)
    assert min(sizes) > 0.5
    assert all("at the bottom right" in each["sentence"] for each in items)
    page = (tmp_path / "honest-vs-cheat/report.html").read_text()
    assert "<h1>The two models differ on 3 of 3 images</h1>" in page
    assert (page.count("<img"), page.count('class="patch"'), page.count("<b>cat")) == (6, 6, 0)


def test_images_past_the_pictured_ones_are_still_listed(audits, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "PICTURED", 1)
    page = saliq.compare(audits / "honest", audits / "cheat", out=tmp_path).report.read_text()
    assert (page.count("<img"), page.count(">evidence moved<")) == (2, 3)


def test_a_changed_picture_is_left_out_of_the_report(audits, copy):
    shutil.copy(audits / "cheat/images/b.png/overlay.png", copy / "images/b.png")
    page = saliq.compare(copy, audits / "cheat").report.read_text()
    assert (page.count("<img"), page.count("The picture is lost")) == (5, 1)


def test_two_seeds_of_one_model_are_unchanged(audits, copy):
    comparison = saliq.compare(audits / "honest", copy)
    assert sorted(each.name for each in comparison.unchanged) == NAMES
    assert "No difference was found in 3 images" in comparison.report.read_text()


@pytest.mark.parametrize("file", ["record", "arrays.npz"])
@pytest.mark.parametrize("lost", [False, True])
def test_a_damaged_result_is_not_compared(audits, copy, file, lost):
    path = copy / "images/b.png" / file
    path.unlink()
    if not lost:
        shutil.copy(audits / "honest/images/b.png" / file, path)
    comparison = saliq.compare(audits / "honest", copy)
    assert len(comparison.unchanged) == 2
    assert f"In audit B: Its {file} is lost or" in comparison.not_compared[0].sentence
    assert "Not compared (1, such as b.png)" in str(comparison)


def test_only_the_same_file_under_the_same_name_is_compared(audits, tmp_path):
    photos = write_photos(tmp_path / "photos", ["b.png", "new.png"])
    (photos / "sub").mkdir()
    (photos / "sub/c.png").write_bytes(b"no image")
    fields = {"preprocess": "unit", "labels": LABELS, "out": tmp_path / "other"}
    other = saliq.audit(photos, audits / "honest.onnx", **fields, **QUICK)
    comparison = saliq.compare(audits / "honest", other, out=tmp_path / "out")
    assert [each.sentence[:39] for each in comparison.not_compared] == [
        "In audit B: There is no image of this n",
        "The two audits have different files und",
        "In audit A: There is no image of this n",
        "In audit B: It was not explained. The f",
    ]
    assert "No image could be compared in full" in comparison.report.read_text()


def test_an_audit_of_the_first_release_opens(tmp_path):
    with ZipFile(Path(__file__).with_name("folder-1.zip")) as fixture:
        fixture.extractall(tmp_path)
    stored = tmp_path / "photos-audit"
    items = saliq.compare(stored, stored, out=tmp_path / "out").items
    assert [(each.outcome, each.answers_apart) for each in items] == [("not_compared", 0)] * 3
    assert "An earlier method made its map" in items[0].sentence


def test_an_audit_that_cannot_be_trusted_is_refused(audits, copy):
    honest = audits / "honest"
    assert saliq.compare(honest, copy, key=honest / "signing-key.pem").unchanged
    with pytest.raises(saliq.Unverified, match="another key"):
        saliq.compare(honest, copy, key=public_pem(new_private_pem()))
    with pytest.raises(saliq.Conflict, match="holds other results"):
        saliq.compare(honest, copy, out=copy)
    (copy / "summary.jsonl").write_text("")
    with pytest.raises(saliq.Unverified, match=r"summary\.jsonl is lost or has been changed"):
        saliq.compare(honest, copy)
    (copy / "manifest").unlink()
    with pytest.raises(saliq.InvalidRequest, match="is unfinished"):
        saliq.compare(honest, copy)
    with pytest.raises(saliq.InvalidRequest, match="is not there"):
        saliq.compare(honest, audits / "photos")


def test_a_service_gives_what_the_folders_do_a_page_at_a_time(api, tmp_path):
    photos = write_photos(tmp_path / "photos", NAMES)
    for number in range(PAGE):
        (photos / f"broken-{number}.png").write_bytes(b"no image")
    with saliq.Client(api.url) as client:
        a, b = (
            client.audit(
                photos, api.model(twin(place), labels=LABELS), out=tmp_path / name, **QUICK
            )
            for name, place in (("a", OBJECT), ("b", CORNER))
        )
        served = client.compare(a, b, out=tmp_path / "served")
    assert served.counts == f"0 changed, 3 moved, 0 unchanged, {PAGE} not compared"
    assert served.items == saliq.compare(a, b, out=tmp_path / "here").items
    assert served.report.read_text().count("<img") == 6

    path = f"/v1/audits/{a.id}/comparison"
    first = api.get(path, params={"against": b.id}).json()
    assert (len(first["items"]), len(api.get(first["next"]).json()["items"])) == (PAGE, 3)
    assert_problem(api.get(path, params={"against": "nothing"}), 404, "not-found", "no audit")

    api.delete(f"/v1/explanations/{served.moved[0].b.explanation}")
    done = threads.saliq("compare", a.id, b.id, "--server", api.url, cwd=tmp_path)
    assert "2 moved" in done.stdout
    assert "In audit B: Its explanation has been erased." in done.stdout


def test_a_running_audit_is_not_compared(api):
    audit = api.post("/v1/audits", json={"model": api.model(twin(OBJECT))} | LONG).json()["id"]
    api.post(f"/v1/audits/{audit}/images", data={"name": "a"}, files={"image": picture(0)})
    reply = api.get(f"/v1/audits/{audit}/comparison", params={"against": audit})
    api.delete(f"/v1/audits/{audit}")
    assert_problem(reply, 409, "conflict", "still running")


@pytest.mark.parametrize(("chosen", "outcome"), [(7, "not_compared"), (2, "changed")])
def test_a_multi_label_answer_that_the_top_five_cut_short_is_no_agreement(
    tmp_path, chosen, outcome
):
    def audit(count):
        def model(images):
            light = images[:, *OBJECT].mean(axis=(1, 2, 3))
            return light[:, None] + np.where(np.arange(8) < count, 9 - np.arange(8), -9)

        fields = {"output": "multilabel-logits", "out": tmp_path / str(count)}
        return saliq.audit(tmp_path / "photos", model, **fields, **QUICK)

    write_photos(tmp_path / "photos", ["b.png"])
    (item,) = saliq.compare(audit(6), audit(chosen), out=tmp_path / "out").items
    assert item.outcome == outcome
