"""`saliq.verify`"""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import saliq
from saliq.imaging import transparency
from saliq_schemas.pem import new_private_pem, public_pem
from tests.support import toys

LEVELS = toys.photo_levels()
KEY = "out/signing-key.pem"
REPLAY = {"image": LEVELS, "replay": True}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.onnx").write_bytes(toys.linear_onnx())
    Path("other.onnx").write_bytes(toys.linear_onnx(2 * toys.planted_weights()))


def left(images):
    return np.column_stack([np.zeros(len(images)), 8 * images[:, :, :8].mean(axis=(1, 2, 3))])


def right(images):
    return left(images[:, :, ::-1])


def test_a_saved_folder_is_checked_whole():
    saliq.explain(LEVELS, left, budget=200).save("out")
    checked = saliq.verify("out", KEY)
    assert set(checked.files) == {"map.npy", "arrays.npz", "heatmap.png", "overlay.png"}
    assert (checked.model.name, checked.difference) == ("left", None)
    assert saliq.verify("out/record", Path(KEY).read_text(), "out/map.npy").files == ["map.npy"]
    with pytest.raises(saliq.Unverified, match="another key"):
        saliq.verify("out", public_pem(new_private_pem()))
    with pytest.raises(saliq.Unverified, match="image is not a file of this record"):
        saliq.verify("out", KEY, image=LEVELS[::-1])
    Path("out/overlay.png").write_bytes(Path("out/heatmap.png").read_bytes())
    with pytest.raises(saliq.Unverified, match=r"overlay\.png is not"):
        saliq.verify("out", KEY)
    Path("out/overlay.png").unlink()
    with pytest.raises(saliq.Unverified, match=r"lacks overlay\.png"):
        saliq.verify("out", KEY)
    with pytest.raises(saliq.Unverified, match="neither a record nor"):
        saliq.verify(".", KEY)


@pytest.mark.parametrize("method", ["leg-tv", "key-mask"])
def test_a_functions_record_replays_with_that_function_only(method):
    saliq.explain(LEVELS, left, method=method, budget=300, labels=["off", "on"]).save("out")
    for model in (left, saliq.Model(left), saliq.Model(left, size=(24, 24))):
        assert saliq.verify("out", KEY, model=model, **REPLAY).difference == 0
    for model, words in (
        (right, "The replay differs"),
        (saliq.Model(left, size=(16, 16)), "another shape"),
        ("net.onnx", "not the record's model"),
        (None, "left, which ran in Python"),
    ):
        with pytest.raises(saliq.Unverified, match=words):
            saliq.verify("out", KEY, model=model, **REPLAY)
    with pytest.raises(saliq.Unverified, match="only a replay can check it"):
        saliq.verify("out", KEY, model=left)
    with pytest.raises(saliq.Unverified, match="these files too: image"):
        saliq.verify("out", KEY, model=left, replay=True)


def test_a_loaded_model_must_have_the_records_digest():
    model = saliq.Model("net.onnx", preprocess="unit")
    saliq.explain(LEVELS, model, budget=200).save("out")
    assert saliq.verify("out", KEY, model=model, **REPLAY).difference == 0
    assert "model.onnx" in saliq.verify("out", KEY, model=Path("net.onnx")).files
    for other in (saliq.Model("other.onnx", preprocess="unit"), "other.onnx", saliq.Model(left)):
        with pytest.raises(saliq.Unverified, match="not the record's model"):
            saliq.verify("out", KEY, model=other, tolerance=np.inf, **REPLAY)


def test_an_image_that_only_an_earlier_release_took_still_replays(monkeypatch):
    image = toys.encode(Image.fromarray(np.dstack([LEVELS, np.full((24, 24), 128, np.uint8)])))
    with pytest.raises(saliq.InvalidRequest, match="tagged as alpha"):
        saliq.explain(image, "net.onnx", preprocess="unit")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(transparency, "require_genuine", lambda image: None)
        saliq.explain(image, "net.onnx", preprocess="unit", budget=200).save("out")
    assert saliq.verify("out", KEY, image=image, replay=True, model="net.onnx").difference == 0
