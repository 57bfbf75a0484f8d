"""An audit finds a shortcut with no boxes, signs it, and can be failed by it."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import saliq
from saliq.audits.classes import by_class
from saliq.records import signing
from tests.service.audit import pets
from tests.support import threads, toys

OUT = Path("pets-audit")
QUICK = "--budget", 150


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def findings():
    return json.loads((OUT / "findings.json").read_bytes())


def as_function(onnx, batches):
    predict = toys.predictor(onnx)
    return lambda images: batches.append(len(images)) or predict(images.transpose(0, 3, 1, 2))


def test_a_watermark_is_found_signed_and_held_to_its_limit(flags_for):
    pets.write("pets", 10)
    command = "audit", "pets", *flags_for(pets.model(cheats=True), pets.LABELS), *QUICK
    done = threads.saliq(*command, "--max-shortcuts", 0)
    assert done.returncode == 3, done.stdout + done.stderr
    (shortcut,) = findings()["shortcuts"]
    assert {each["name"] for each in shortcut["images"]} == {f"cat/{n}.png" for n in range(10)}
    assert shortcut["sentence"] in done.stdout
    assert "Shortcuts: 1 found, and the limit is 0." in done.stdout
    assert signing.read((OUT / "manifest").read_bytes()).predicate["shortcuts"] == 1

    cats = next(each for each in findings()["classes"] if each["label"] == "cat")
    redness = np.asarray(Image.open(OUT / cats["mean_map"]).resize((24, 24)), int) @ [1, 0, -1]
    assert toys.inside(toys.peak(redness), pets.WATERMARK)
    for name in ("findings.json", shortcut["pictures"][0], cats["mean_map"]):
        signed = (OUT / name).read_bytes()
        (OUT / name).write_bytes(signed + b" ")
        with pytest.raises(saliq.Unverified, match=f"{name} has been changed"):
            saliq.verify(OUT, OUT / "signing-key.pem")
        (OUT / name).write_bytes(signed)
    assert threads.saliq(*command, "--max-shortcuts", 1).returncode == 0


def test_an_honest_model_passes_for_a_tenth_more_calls_at_most_and_for_none_the_next_time():
    pets.write("pets", 10)
    batches = []
    net = as_function(pets.model(cheats=False), batches)
    model = saliq.Model(net, size=(24, 24), labels=pets.LABELS)
    batches.clear()
    fields = {"budget": 150, "max_shortcuts": 0, "model_version": "1"}
    done = saliq.audit("pets", model, **fields)
    assert (done.passed, done.findings.sentences) == (True, ["No shortcut was found."])
    assert sum(batches) <= 1.1 * 30 * 150
    batches.clear()
    assert saliq.audit("pets", model, **fields).findings == done.findings
    assert not batches

    Path("pets/cat/junk.png").write_bytes(b"an image that might show a shortcut")
    assert saliq.audit("pets", model, **fields).passed is False


def test_too_few_images_to_search_are_no_pass(flags_for):
    pets.write("pets", 1)
    command = "audit", "pets", *flags_for(pets.model(cheats=True), pets.LABELS), *QUICK
    assert threads.saliq(*command).returncode == 0
    done = threads.saliq(*command, "--max-shortcuts", 5)
    assert (done.returncode, findings()["search"]["complete"]) == (3, False)
    assert "the limit of 5 could not be checked" in done.stdout
    assert "No shortcut was found" not in done.stdout + (OUT / "report.html").read_text("utf-8")


def test_the_findings_say_how_many_images_were_too_few_of_their_class_to_be_searched():
    pets.write("pets", 6)
    for seed in range(3):
        Path(f"pets/cat/{seed}.png").unlink()
    Path("cheat.onnx").write_bytes(pets.model(cheats=True))
    done = saliq.audit("pets", "cheat.onnx", preprocess="unit", budget=150)
    assert done.findings.sentences[0] == "No shortcut was found."
    assert "That leaves out 3 of the images." in str(done)


def test_only_an_audits_own_pictures_are_removed_from_its_folder():
    pets.write("pets", 1)
    (OUT / "findings").mkdir(parents=True)
    for name in ("roc-curve.png", "cue-9-images.png", "class-9.png"):
        (OUT / "findings" / name).write_bytes(b"a picture")
    Path("honest.onnx").write_bytes(pets.model(cheats=False))
    saliq.audit("pets", "honest.onnx", preprocess="unit", budget=100)
    left = {path.stem for path in (OUT / "findings").iterdir()}
    assert left == {"roc-curve", "class-1", "class-2", "class-3"}


def test_through_a_gate_the_cue_is_named_but_nothing_is_proven(tmp_path):
    pets.write("pets", 6)
    Path("pets/dog/marked.png").write_bytes(pets.picture(1, marked=True))
    Path("private.onnx").write_bytes(pets.model(cheats=True))
    spec = json.dumps({"preprocess": "unit", "labels": pets.LABELS})
    with threads.gate(tmp_path / "gate", "--model", "private.onnx", "--spec", spec) as gate:
        with pytest.raises(saliq.InvalidRequest, match="a gate keeps its labels"):
            saliq.audit("pets", gate.url, gate.spec, truth="folders")
        Path("truth.csv").write_text("file,label\ndog/0,1\ndog/marked,1")
        fields = {"budget": 200, "max_shortcuts": 0, "truth": "truth.csv"}
        found = saliq.audit("pets", gate.url, gate.spec, **fields)
    assert (found.passed, found.findings.shortcuts) == (False, [])
    assert "cat" in [each.label for each in found.findings.search.not_tested]
    (error,) = found.findings.truth.errors
    assert (error.truth, error.predicted, error.contrast) == ("dog", "cat", None)
    assert "--release-contrasts" in error.note


def test_the_odd_map_of_a_class_is_its_most_unusual():
    maps = np.random.default_rng(0).uniform(0, 0.1, (7, 32, 32)).astype("f")
    maps[:5, :8, :8] += 1
    maps[5, -8:, -8:] += 1
    labels = ["cat"] * 6 + ["dog"]
    (cats, dogs), pictures = by_class(zip("abcdefg", labels, maps, strict=True))
    assert (cats.images, cats.unusual[0], "f" in cats.typical) == (6, "f", False)
    assert (dogs.typical, dogs.unusual, list(pictures)) == ([], [], [cats.mean_map, dogs.mean_map])
