"""`saliq.explain` and `saliq.Model`, as a Python program calls them."""

import json
import pickle
import threading
from io import BytesIO

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits

import saliq
from saliq.methods.table import METHODS
from saliq.records import signing
from saliq.rendering import painting
from tests.support import toys

ONNX = toys.conv_onnx()
PREDICT = toys.predictor(ONNX)
LEVELS = toys.photo_levels()


def classify(images):
    return PREDICT(images.transpose(0, 3, 1, 2))


def patch(images):
    """The logits of two classes, of which the second looks at the planted patch."""
    height, width = images.shape[1:3]
    rows, columns = (
        np.s_[p.start * n // 24 : p.stop * n // 24]
        for p, n in zip(toys.PLANTED, (height, width), strict=True)
    )
    bright = images[:, rows, columns].mean(axis=(1, 2, 3))
    return np.column_stack([np.zeros(len(images)), 8 * bright - 4])


@pytest.fixture(scope="module")
def onnx_file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("model") / "model.onnx").write_bytes(ONNX)
    return path


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"key-mask", "meaningful-perturbation"}))
def test_a_function_gives_the_onnx_files_map(onnx_file, method):
    models = saliq.Model(classify, size=(24, 24)), saliq.Model(onnx_file, preprocess="unit")
    ours, theirs = (saliq.explain(LEVELS, m, method=method, budget=400) for m in models)
    np.testing.assert_allclose(ours.map, theirs.map, atol=1e-4)
    assert ours.target.index == theirs.target.index
    assert ours.model_calls == theirs.model_calls


def test_a_function_gets_what_is_documented_in_the_callers_thread_and_within_the_budget():
    seen = []

    def model(images):
        seen.append((images, threading.current_thread()))
        return patch(images).tolist()

    done = saliq.explain(toys.photo(48, 36), model, budget=300, labels=["off", "on"])
    assert {(x.shape[1:], x.dtype.name, x.flags.c_contiguous) for x, _ in seen} == {
        ((36, 48, 3), "float32", True)
    }
    assert all(x.min() > -1e-6 and x.max() < 1 + 1e-6 for x, _ in seen)
    assert {thread for _, thread in seen} == {threading.current_thread()}
    assert sum(len(x) for x, _ in seen) == done.model_calls <= 300
    assert (done.map.shape, done.target.label, done.top[1].label) == ((36, 48), "on", "off")
    assert toys.inside(toys.peak(done.map), np.s_[6:15, 28:40])


def test_a_model_is_tried_once_for_each_size_of_image():
    counted = []

    def model(images):
        counted.append(len(images))
        return patch(images)

    loaded = saliq.Model(model)
    calls = [
        saliq.explain(toys.photo(n, n), loaded, method="rise", budget=100) for n in (24, 24, 48)
    ]
    assert [each.map.shape for each in calls] == [(24, 24), (24, 24), (48, 48)]
    assert sum(counted) == sum(each.model_calls for each in calls) == 300


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return Image.open(BytesIO(toys.encode(Image.fromarray(np.rot90(LEVELS)), exif=exif)))


@pytest.mark.parametrize(
    "image",
    [
        toys.photo(),
        BytesIO(toys.photo()),
        Image.fromarray(LEVELS),
        turned(),
        LEVELS / 255,
        np.float32(LEVELS / 255),
        np.dstack([LEVELS, np.full((24, 24), 255, np.uint8)]),
        LEVELS[:, ::-1].copy()[:, ::-1],
    ],
    ids=["bytes", "open file", "PIL", "PIL on its side", "doubles", "floats", "RGBA", "view"],
)
def test_every_form_of_an_image_gives_one_map(image):
    expected = saliq.explain(LEVELS, patch, budget=100).map
    np.testing.assert_array_equal(saliq.explain(image, patch, budget=100).map, expected)


def test_a_grey_array_reaches_a_function_with_one_channel():
    def model(images):
        assert images.shape[1:] == (24, 24, 1)
        return patch(images)

    assert saliq.explain(LEVELS[:, :, 0], model, target=np.int64(1), budget=100).target.index == 1


def by_batch(images):
    return patch(images) - patch(images).mean(axis=0)


@pytest.mark.parametrize(
    ("image", "model", "fields", "words"),
    [
        (LEVELS.transpose(2, 0, 1), patch, {}, "move a first axis"),
        (LEVELS / 64 - 2, patch, {}, "in 0..1, before any normalisation"),
        (LEVELS.astype(int), patch, {}, "int64"),
        (LEVELS, patch, {"buget": 100}, "buget"),
        (LEVELS, patch, {"method": "shap"}, "kernel-shap"),
        (LEVELS, patch, {"webhook": "http://127.0.0.1/"}, "only a service"),
        (LEVELS, patch, {"sanity_check": True}, "needs the weights"),
        (LEVELS, lambda images: ["cat"] * len(images), {}, "not an array of numbers"),
        (LEVELS, lambda images: patch(images).argmax(axis=1), {}, "class labels"),
        (LEVELS, by_batch, {}, r"model\.eval"),
        (LEVELS, saliq.Model(patch), {"labels": ["a", "b"]}, "already has its spec"),
        (LEVELS, 3, {}, "is not a model"),
        (np.zeros((1, 5000), np.uint8), patch, {}, "spec.size"),
    ],
)
def test_a_mistake_is_named(image, model, fields, words):
    with pytest.raises(saliq.SaliqError, match=words):
        saliq.explain(image, model, **fields)


def test_nothing_is_drawn_or_signed_until_it_is_saved(tmp_path, monkeypatch):
    monkeypatch.setenv("SALIQ_SIGNING_KEY_FILE", str(tmp_path / "private.pem"))
    with monkeypatch.context() as patched:
        patched.delattr(painting, "_coloured")
        done = pickle.loads(pickle.dumps(saliq.explain(LEVELS, patch, budget=200)))
    assert not (tmp_path / "private.pem").exists()
    measured = done.map.copy()
    done.map *= 2  # What a user does to the arrays is not signed.
    folder = done.save(tmp_path / "out")
    signed = signing.verify(*((folder / n).read_bytes() for n in ("record", "signing-key.pem")))
    assert signed.predicate["model"]["name"] == "patch"
    assert "function" in signed.predicate["model"]["basis"]
    np.testing.assert_array_equal(np.load(folder / "map.npy"), measured)
    np.testing.assert_array_equal(np.load(folder / "arrays.npz")["leg"], done.arrays["leg"])
    np.testing.assert_allclose(Image.open(folder / "overlay.png"), done.overlay(), atol=1)
    assert json.loads((folder / "explanation.json").read_text())["id"] == signed.predicate["id"]
    assert (folder / "report.html").exists()


def test_it_shows_itself_in_a_figure_and_in_a_notebook():
    label = "<b>$x^{$"
    done = saliq.explain(toys.photo(240, 240), patch, size=(24, 24), labels=["", label], budget=200)
    done.plot(Figure().subplots()).figure.savefig(BytesIO())
    assert str(done).startswith(f"{label}: probability 0.9")
    page = done._repr_html_()
    assert "data:image/jpeg" in page
    assert label not in page


def test_progress_rises_to_one():
    shares = []
    saliq.explain(LEVELS, patch, budget=1300, evaluate=True, max_batch=8, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert np.diff(shares).max() < 0.01


def test_the_users_function_and_process_keep_their_blas_threads():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    inside, between = set(), set()

    def model(images):
        inside.update(threads())
        return patch(images)

    with threadpool_limits(2):
        saliq.explain(LEVELS, model, budget=100, progress=lambda _: between.update(threads()))
        assert (inside, between, threads()) == ({2}, {1}, {2})
