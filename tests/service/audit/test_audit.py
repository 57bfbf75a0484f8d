import csv
import shutil
import subprocess

import pytest
from PIL import Image

from saliq.audits.inputs import cases
from tests.service.audit.twins import CORNER, OBJECT, picture, rows, twin
from tests.support import toys
from tests.support.processes import LONG, SALIQ, assert_problem, running, until
from tests.support.threads import saliq

NAMES = ["=cmd().png", '<img src=x>".png', "sub/café.png", "d.png"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos/sub").mkdir(parents=True)
    for seed, name in enumerate(NAMES):
        (tmp_path / "photos" / name).write_bytes(picture(seed))
    (tmp_path / "photos/README.txt").write_text("not an image, and plainly so")
    (tmp_path / "photos/.DS_Store").write_bytes(b"\0")
    with (tmp_path / "boxes.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [["file", "x", "y", "width", "height"], *([n, 28, 28, 40, 40] for n in NAMES)]
        )
    return tmp_path


def test_a_model_that_relies_on_a_watermark_is_flagged_and_its_honest_twin_is_not(
    flags_for, folder
):
    (folder / "masks").mkdir()
    for name in NAMES:
        mask = Image.new("L", (48, 48))
        mask.paste(1, (14, 14, 34, 34))
        mask.save(folder / "masks" / name.removeprefix("sub/"))
    limits = "--max-outside", 0.5
    honest = saliq(
        "audit", "photos", *flags_for(twin(OBJECT)), *limits, "--masks", "masks", "--out", "a"
    )
    cheat = saliq(
        "audit", "photos", *flags_for(twin(CORNER)), *limits, "--boxes", "boxes.csv", "--out", "b"
    )
    assert (honest.returncode, cheat.returncode) == (0, 3), honest.stderr + cheat.stderr
    assert all(row["outside"] < 0.2 and not row["doubts"] for row in rows(folder / "a").values())
    assert all(
        row["outside"] > 0.9 and "outside" in row["doubts"][0]
        for row in rows(folder / "b").values()
    )
    assert "4 images: 4 doubtful, 0 not explained" in cheat.stdout

    with (folder / "b/summary.csv").open(encoding="utf-8-sig") as file:
        table = list(csv.DictReader(file))
    assert {row["name"] for row in table} == {"'=cmd().png", *NAMES[1:]}
    assert {row["label"] for row in table} == {"'@SUM(1)<b>"}
    page = (folder / "b/report.html").read_text("utf-8")
    assert "&lt;img src=x&gt;" in page
    assert "<img src=x" not in page
    assert "(1)<b>" not in page

    check = "verify", "b/manifest", "--key", "b/signing-key.pem"
    assert "25 files are unchanged" in saliq(*check).stdout
    (folder / "b/images/d.png/overlay.png").write_bytes(b"other")
    assert "overlay.png has been changed" in saliq(*check).stderr


def test_a_killed_audit_goes_on_and_explains_no_image_twice(flags_for, folder):
    (folder / "photos/broken.jpg").write_bytes(toys.photo()[:99])
    command = "audit", "photos", *flags_for(twin(OBJECT)), "--budget", 15_000
    out = folder / "photos-audit"
    with running(SALIQ, *command, stderr=subprocess.DEVNULL) as process:
        first = until(lambda: next(out.rglob("record"), None))
        process.kill()
    assert len(list(out.rglob("record"))) < len(NAMES)
    before = first.read_bytes()
    assert "5 images: 0 doubtful, 1 not explained" in saliq(*command).stdout
    assert first.read_bytes() == before
    done = rows(out)
    assert "damaged" in done["broken.jpg"]["error"]

    shutil.copy("photos/d.png", "photos/sub/café.png")
    (folder / "photos/d.png").unlink()
    assert saliq(*command, "--max-failed", 0.1).returncode == 3
    changed = {name for name, row in rows(out).items() if row != done[name]}
    assert (changed, len(rows(out))) == ({"sub/café.png", "d.png"}, 5)
    assert "Change --out" in saliq(*command, "--seed", 1).stderr


def test_linked_folders_are_audited_and_the_results_are_not(folder):
    (folder / "photos/linked").symlink_to(folder / "photos/sub")
    (folder / "photos/sub/loop").symlink_to(folder / "photos")
    shutil.copytree(folder / "photos/sub", folder / "photos/out", symlinks=True)
    found = cases(folder / "photos", folder / "photos/out", None, None)
    assert {case.name for case in found} == {*NAMES, "linked/café.png"}


def test_through_the_api_an_image_is_explained_once_and_erased_with_its_audit(api, planted):
    def add(path, name, image=None):
        return api.post(
            f"{path}/images", data={"name": name}, files={"image": image or toys.photo()}
        )

    assert_problem(
        api.post("/v1/audits", json={"model": planted, "budget": 3}), 422, "budget-too-small"
    )
    slow = api.post("/v1/audits", json={"model": planted} | LONG).headers["Location"]
    waiting = add(slow, "a").json()
    assert_problem(api.get(f"{slow}/manifest"), 409, "conflict", "'a' is still")
    assert api.delete(slow).status_code == 204
    assert_problem(api.get(waiting["links"]["self"]), 404, "not-found")

    model = api.model()
    path = api.post("/v1/audits", json={"model": model}).headers["Location"]
    first = api.poll(add(path, "a").json(), wait=60)
    assert add(path, "a").json() == first
    assert_problem(add(path, "b", b"junk"), 422, "invalid-image")
    assert api.get("/v1/audits").json()[0]["images"] == 2
    assert len(api.get(f"{path}/summary.jsonl").text.splitlines()) == 2
    api.delete(f"/v1/models/{model}")
    api.model(toys.conv_onnx(), id=model)
    assert_problem(add(path, "c"), 409, "conflict", "replaced")
