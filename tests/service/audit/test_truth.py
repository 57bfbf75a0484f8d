"""True labels: reading them, the accuracy, and the explanation of each error."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import saliq
from saliq.audits.inputs import cases
from saliq.audits.intervals import wilson_interval
from saliq.audits.truth import read_labels, true_classes
from saliq.records import provenance, signing
from tests.service.audit import pets
from tests.service.audit.twins import CORNER, rows, twin
from tests.support import threads, toys

OUT = Path("pets-audit")
ALL = {"cat/0.png": 0, "dog/0.png": 1, "red_fox/0.png": 2}


@pytest.fixture(autouse=True)
def one_of_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pets.write("pets", 1)


def classes(table, labels=pets.LABELS):
    Path("truth.csv").write_text(table, "utf-8")
    spec = toys.spec_for(toys.random_image()).model_copy(update={"labels": labels, "classes": 3})
    return true_classes(read_labels("truth.csv", cases("pets", OUT, None, None), "pets"), spec)


def test_errors_are_counted_grouped_and_explained_against_the_true_class(flags_for):
    Path("pets/dog/marked.png").write_bytes(pets.picture(1, marked=True))
    Path("pets/dog/fox.png").write_bytes(pets.picture(2))
    Path("pets/stray.png").write_bytes(pets.picture(1))
    pets.write_boxes("pets", "boxes.csv")
    model = flags_for(pets.model(cheats=True), pets.LABELS)
    command = "audit", "pets", *model, "--budget", 300, "--boxes", "boxes.csv"
    assert threads.saliq(*command).returncode == 0
    unlabelled = rows(OUT)
    done = threads.saliq(*command, "--truth", "folders")
    assert "right on 3 of 5 images" in done.stdout, done.stderr
    assert "leaves out 1 image without a true label" in done.stdout
    assert {name: row["group"] for name, row in rows(OUT).items()} == {
        "cat/0.png": "right, for the wrong reason",
        "dog/0.png": "right, for the right reason",
        "red_fox/0.png": "right, for the right reason",
        "dog/fox.png": "wrong, for the right reason",
        "dog/marked.png": "wrong, for the wrong reason",
        "stray.png": None,
    }
    assert all(row["explanation"] == unlabelled[n]["explanation"] for n, row in rows(OUT).items())

    truth = json.loads((OUT / "findings.json").read_bytes())["truth"]
    assert {(each["truth"], each["predicted"]) for each in truth["confusions"]} == {
        ("dog", "red fox"),
        ("dog", "cat"),
    }
    contrast = OUT / truth["errors"][1]["contrast"]
    facts = signing.read(record := (contrast / "record").read_bytes()).predicate
    assert facts["name"] == "dog/marked.png"
    assert [facts["result"][each]["label"] for each in ("target", "contrast")] == ["cat", "dog"]
    signed = np.load(contrast / "arrays.npz")["signed"]
    assert signed[pets.WATERMARK].mean() > 0 > signed[pets.ANIMAL].mean()
    checked = saliq.verify(OUT, OUT / "signing-key.pem").files
    assert "contrasts/dog/marked.png/map.npy" in checked

    # The first contrast stays, and the second answers its new label.
    Path("truth.csv").write_text("file,label\nmarked,dog\nfox,cat")
    assert "right on 0 of 2 images" in threads.saliq(*command, "--truth", "truth.csv").stdout
    assert (contrast / "record").read_bytes() == record
    other = signing.read((OUT / "contrasts/dog/fox.png/record").read_bytes()).predicate
    assert other["result"]["contrast"]["label"] == "cat"
    saliq.verify(OUT, OUT / "signing-key.pem")


def test_with_two_classes_an_errors_own_map_is_its_contrast():
    Path("two.onnx").write_bytes(twin(CORNER))
    Path("truth.csv").write_text("file,label\ncat/0,0")
    done = saliq.audit("pets", "two.onnx", preprocess="unit", budget=100, truth="truth.csv")
    assert [error.contrast for error in done.findings.truth.errors] == ["images/cat/0.png"]
    assert not (OUT / "contrasts").exists()


def test_a_folder_that_is_no_class_stops_the_audit_before_it_begins(flags_for):
    Path("pets/dog").rename("pets/dogs")
    model = flags_for(pets.model(cheats=True), pets.LABELS)
    done = threads.saliq("audit", "pets", *model, "--truth", "folders")
    assert (done.returncode, OUT.exists()) == (1, False)
    assert "The folder 'dogs': The model has no class 'dogs'" in done.stderr
    assert "'dog'" in done.stderr


@pytest.mark.parametrize(
    "table",
    [
        "file,label\ncat/0.png,cat\ndog/0.png,dog\nred_fox/0.png,red fox",
        "Pets\n\nImage;True label;score\r\ncat\\0.png;CAT ;1\r\ndog/0;Dog\r\nred_fox/0;red_fox\r\n",
        ",path,class\n0,/data/cat/0.png,0.0\n1,/data/dog/0.png,1.0\n2,/data/red_fox/0.png,2.0",
        "file,label\ncat/0,cat\ncat/0,cat\ndog/0,dog\nred_fox/0,2\nnot/audited.png,wolf",
    ],
)
def test_tables_as_people_save_them(table):
    assert classes(table) == ALL


def test_a_number_that_is_a_label_means_that_label():
    assert classes("file,label\ncat/0,1\ndog/0,2.0\nred_fox/0,03", ["1", "2", "3"]) == ALL


@pytest.mark.parametrize(
    ("table", "labels", "words"),
    [
        ("file,label\ncat/0,wolf", pets.LABELS, "row 2: The model has no class 'wolf'"),
        ("file,label\ncat/0,crane", ["crane", "dog", "crane"], r"row 2: 'crane' fits .*0.*2"),
        ("file,label\ncat/0,cat", None, "row 2: The model has no labels"),
        ("file,label\ncat/0,3", pets.LABELS, "row 2: There is no class 3"),
        ("file,label\ncat/0,cat\ncat/0.png,dog", pets.LABELS, "has two labels, 'cat' and 'dog'"),
        ("file,label\n0.png,cat", pets.LABELS, "'0.png' names several images"),
        ("file,label\ncat/O,cat", pets.LABELS, "'cat/O' names no image.*no row names 'cat/0.png'"),
        ("file,label,class\ncat/0,cat,0", pets.LABELS, "could be in label or class"),
        ("file,animal\ncat/0,cat", pets.LABELS, "one column each for file and label"),
        ("file,label\ncat/0,", pets.LABELS, "it has no labels"),
    ],
)
def test_a_table_that_cannot_be_trusted_names_its_fault(table, labels, words):
    with pytest.raises(saliq.InvalidRequest, match=f"truth.csv: .*{words}"):
        classes(table, labels)


def test_a_file_that_is_too_long_for_a_cell_is_refused_with_its_cause():
    with pytest.raises(saliq.InvalidRequest, match="one column each for file and label"):
        classes(json.dumps({"images": [f"{number}.png" for number in range(20_000)]}))
    with pytest.raises(saliq.InvalidRequest, match=r"row 3: .*quotation mark"):
        classes('file,label\ncat/0,cat\n"dog/0,dog\n' + "red_fox/0,red fox\n" * 10_000)


def test_a_label_cannot_steer_a_terminal_or_add_a_line():
    Path("honest.onnx").write_bytes(pets.model(cheats=False))
    Path("truth.csv").write_text("file,label\ncat/0,1")
    labels = ["cat\x1b[2J\nThe audit passes.\n", "猫\u3000犬", "fox"]
    fields = {"preprocess": "unit", "labels": labels, "budget": 100}
    audit = saliq.audit("pets", "honest.onnx", truth="truth.csv", **fields)
    assert labels[1] in str(audit)
    for printed in map(str, (audit, saliq.explain("pets/cat/0.png", "honest.onnx", **fields))):
        assert r"cat\x1b[2J\nThe audit passes." in printed
        assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("folder", "fields", "words"),
    [
        ("pets/cat", {"truth": "folders"}, "needs a folder for each class"),
        ("pets", {"truth": "folder"}, "There is no file 'folder'"),
        ("pets", {"truth": "folders", "task": "regression"}, "are for a classifier"),
    ],
)
def test_truth_that_cannot_apply_is_refused(folder, fields, words):
    with pytest.raises(saliq.InvalidRequest, match=words):
        saliq.audit(folder, lambda images: images.mean(axis=(1, 2)), **fields)


@pytest.mark.parametrize("correct", [0, 7, 10])
def test_the_interval_is_wilsons(correct):
    reference = stats.binomtest(correct, 10).proportion_ci(method="wilson")
    assert wilson_interval(correct, 10) == pytest.approx(tuple(reference), abs=1e-12)


def test_two_classes_with_one_label_stay_apart():
    Path("pets.onnx").write_bytes(pets.model(cheats=False))
    Path("truth.csv").write_text("file,label\ncat/0,1\ndog/0,1\nred_fox/0,2")
    fields = {"preprocess": "unit", "labels": ["crane", "crane", "fox"], "budget": 100}
    findings = saliq.audit("pets", "pets.onnx", truth="truth.csv", **fields).findings
    first, second = "crane (class 0)", "crane (class 1)"
    assert [each.label for each in findings.classes] == [first, second, "fox"]
    assert [(each.truth, each.predicted) for each in findings.truth.confusions] == [(second, first)]


def test_a_contrast_by_an_earlier_method_is_made_again(monkeypatch):
    def sampler_of_the_contrast():
        saliq.audit("pets", "pets.onnx", preprocess="unit", budget=100, truth="truth.csv")
        return signing.read((OUT / "contrasts/cat/0.png/record").read_bytes()).predicate["sampler"]

    Path("pets.onnx").write_bytes(pets.model(cheats=False))
    Path("truth.csv").write_text("file,label\ncat/0,1")
    with monkeypatch.context() as earlier:
        earlier.setattr(provenance, "SAMPLER", 1)
        assert sampler_of_the_contrast() == 1
    assert sampler_of_the_contrast() == provenance.SAMPLER
