"""What the pictures and the report show of models that are not classifiers."""

import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from tests.support import toys
from tests.support.tasks import (
    DETECTION,
    EMBEDDING,
    REGRESSION,
    SEGMENTATION,
    enlarged,
    green_bounds,
    one_patch,
    two_patches,
)

QUICK = {"method": "rise", "budget": 200}
SIDEWAYS = Image.Exif()
SIDEWAYS[0x0112] = 6


def report(made, folder):
    """Return the report's text, and its pictures by their captions."""
    page = (made.save(folder) / "report.html").read_text()
    found = re.findall(r'base64,([^"]+)" alt="([^"]+)"', page)
    return page, {name: Image.open(BytesIO(b64decode(data))) for data, name in found}


@pytest.mark.parametrize(
    ("resize", "levels", "chosen", "other"),
    [
        ("stretch", two_patches(), [280, 80], [80, 280]),
        ("letterbox", two_patches()[2:22], [280, 40], [80, 240]),
        ("center-crop", np.pad(two_patches(), [(0, 0), (9, 9), (0, 0)]), [460, 80], [260, 280]),
    ],
)
def test_the_chosen_box_is_green_and_the_other_faint_on_the_upright_image(
    resize, levels, chosen, other, tmp_path
):
    upright, file = Image.open(BytesIO(enlarged(levels, 20, 20))), BytesIO()
    upright.rotate(90, expand=True).save(file, "PNG", exif=SIDEWAYS)
    box = [*chosen, 120, 120]
    made = DETECTION.explain(DETECTION.load(resize=resize), file.getvalue(), box=box, **QUICK)
    page, pictures = report(made, tmp_path)
    overlay = Image.open(tmp_path / "overlay.png")
    np.testing.assert_array_equal(made.overlay(), overlay)
    for picture in overlay, pictures["The map"]:
        pixel = upright.width / picture.width
        assert green_bounds(picture, upright.size) == pytest.approx(box, abs=3 * pixel)
    x, y = other
    across_the_top = np.asarray(overlay)[y - 4 : y + 5, x + 60].min(axis=1)
    assert across_the_top.argmax() == 4
    assert 120 < across_the_top.max() < 220
    assert page.count("(explained)") == 1
    assert "Change in score × overlap for a cell" in page


def test_a_large_image_and_a_box_on_its_edge():
    image = enlarged(two_patches(), 100, 50)
    made = DETECTION.explain(image=image, target="leaf", box=[1200, 0, 1200, 600], **QUICK)
    overlay = made.overlay()
    assert green_bounds(overlay, (2400, 1200)) == pytest.approx([1200, 0, 1200, 600], abs=6)
    assert overlay.getpixel((1023, 128)) == overlay.getpixel((768, 0)) == (60, 255, 90)


def test_a_missed_object_is_not_called_a_detection_and_labels_stay_text(tmp_path):
    model = DETECTION.load(labels=["<i>leaf", "<script>berry"])
    made = DETECTION.explain(model, target=0, **QUICK)
    page, _ = report(made, tmp_path)
    assert str(made).startswith("<i>leaf: not detected\n")
    assert "<h1>The model found no “&lt;i&gt;leaf” in the box</h1>" in page
    assert page.count("&lt;script&gt;berry") == 2
    assert not re.search(r"<i>|<script>|\(explained\)", page + made._repr_html_())


def test_an_outline_follows_a_regions_parts_and_holes(tmp_path):
    levels = two_patches()
    levels[6:8, 16:18] = 30
    image = enlarged(levels, 20, 20)
    made = SEGMENTATION.explain(
        SEGMENTATION.load(interpolation="nearest"), image, box=None, **QUICK
    )
    green = (np.asarray(made.overlay()) == (60, 255, 90)).all(axis=2)
    for row, edges in (140, [280, 320, 360, 400]), (340, [80, 200]), (240, []):
        assert np.unique(np.flatnonzero(green[row]).round(-1)).tolist() == edges
    assert "red <b>(explained)</b>" in report(made, tmp_path)[0]


def test_an_embedding_shows_both_images(tmp_path):
    made = EMBEDDING.explain(**QUICK)
    page, pictures = report(made, tmp_path)
    figure = Image.open(tmp_path / "figure.png")
    for picture in (
        pictures["The image that it was compared to"],
        figure.crop((1088, 92, 1600, 604)),
    ):
        levels = np.asarray(picture.resize((24, 24), Image.Resampling.BOX), int)
        assert np.abs(levels - one_patch()).max() < 25
    assert f"similarity to the second image is {made.result.similarity:.6g}." in page
    in_a_notebook = b64decode(re.search(r'base64,([^"]+)', made._repr_html_())[1])
    width, height = Image.open(BytesIO(in_a_notebook)).size
    assert width / height == pytest.approx(figure.width / figure.height, abs=0.01)
    assert (
        len(report(EMBEDDING.explain(compare_to=None, **QUICK), tmp_path)[1]) == len(pictures) - 1
    )


def test_red_raises_a_regressions_value(tmp_path):
    made = REGRESSION.explain(**QUICK)
    page, _ = report(made, tmp_path)
    heatmap = Image.open(tmp_path / "heatmap.png")
    assert (np.asarray(heatmap, int) @ [1, 0, -1])[toys.PLANTED].mean() > 60
    assert "Red raises the value" in heatmap.info["Description"]
    assert re.search(r"\(lowers\).*\(raises\).*Change in value for a cell", page, re.DOTALL)
    assert "evidence" not in page
