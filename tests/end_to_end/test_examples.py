"""The manual's commands, Python and JavaScript, run as they stand but for these changes.

The ports, the hub and the user's folders are the test's own, and `saliq explain` gets a small
budget where it names none. A guide's examples run in order, and build on each other. On any other
page each example runs alone, and a budget of 500 becomes 50.

A guide such as `docs/guides/pytorch-model.md` has a module `guides/pytorch_model.py` beside this
file. Its `check(reader)` asserts what the guide says will happen, and its `prepare(reader)`, if it
has one, first makes any further files that the guide names. With `SCREENSHOTS` set to a folder, a
picture that a guide saves under its own name is copied there.
"""

import os
import re
import shutil
import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from saliq.models.builtin.weights import built_in_onnx
from saliq_service.launch.all_in_one import SAMPLE
from tests.support import toys
from tests.support.hub import LABELS, hub, save_model
from tests.support.manual import PAGES, Reader, blocks
from tests.support.processes import ROOT
from tests.support.threads import serving

REAL_HUB = r"hf://(?!OWNER/NAME)"


def marks(code):
    return [pytest.mark.slow] if re.search(f"{REAL_HUB}|torch|timm|skimage", code) else []


def code_of(guide):
    return "".join(code for _, code in blocks(guide))


GUIDES = [page for page in PAGES if page.parent.name == "guides"]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}", marks=marks(code))
    for page in PAGES
    if page not in GUIDES and page.name != "reference.md"
    for number, (language, code) in enumerate(blocks(page), 1)
]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Run a service whose hub has a toy, and on which the examples' ids for models are free."""
    folder = tmp_path_factory.mktemp("examples")
    built_in_onnx("mobilenet-v3-small")  # From now on its weights are in the hub's cache.
    with (
        hub(save_model(folder / "repository")) as url,
        serving(folder / "data", env={"HF_ENDPOINT": url}) as api,
    ):
        yield api


@pytest.fixture
def files(tmp_path):
    """Make the files that the examples name."""
    (tmp_path / "service").symlink_to(ROOT / "service")
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.png").write_bytes(toys.photo())
    (tmp_path / "boxes.csv").write_text("file,x,y,width,height\na.png,12,2,10,10\n")
    shutil.copy(SAMPLE, tmp_path / "photo.jpg")
    (tmp_path / "other.jpg").write_bytes(toys.photo())
    Image.fromarray(toys.photo_levels()[..., 0].astype(np.uint16) * 16).save(tmp_path / "scan.png")
    for name in ("mine.onnx", "private.onnx"):
        (tmp_path / name).write_bytes(toys.linear_onnx())
    (tmp_path / "model.onnx").write_bytes(toys.conv_onnx(28))
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    save_model(tmp_path / "export")
    with chdir(tmp_path):
        yield tmp_path


@pytest.fixture
def reader_of(request, files):
    """Give a function that makes a reader. A service starts only if the code needs one."""

    def reader(code):
        fixture = "api" if re.search(REAL_HUB, code) else "service"
        return Reader(files, code, lambda: request.getfixturevalue(fixture))

    yield reader
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(reader_of, language, code):
    with reader_of(code) as reader:
        reader.run(language, re.sub(r"(budget\W+)500\b", r"\g<1>50", code))
    if "overlay.png" in code:
        assert Image.open("overlay.png").size == Image.open(SAMPLE).size
    if "explanation" in reader.names:
        assert reader.names["explanation"].map.any()


@pytest.mark.parametrize(
    "guide", [pytest.param(page, id=page.stem, marks=marks(code_of(page))) for page in GUIDES]
)
def test_a_guide_does_what_it_says(reader_of, guide):
    ours = import_module(f"tests.end_to_end.guides.{guide.stem.replace('-', '_')}")
    with reader_of(code_of(guide)) as reader:
        if hasattr(ours, "prepare"):
            ours.prepare(reader)
        for language, code in blocks(guide):
            reader.run(language, code)
        ours.check(reader)
    if folder := os.environ.get("SCREENSHOTS"):
        for picture in Path().glob(f"{guide.stem}.*"):
            shutil.copy(picture, folder)
