"""What the overlay and the figure show, for maps and photographs that are made up here."""

from io import BytesIO

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import saliq
from tests.support import toys

SIDE = 200
OBJECT, CORNER = np.s_[60:120, 80:140], np.s_[180:188, 10:18]
NOTHING = np.zeros((SIDE, SIDE))
NOISE = np.random.default_rng(0).normal(size=(SIDE, SIDE))
PHOTOGRAPHS = {
    "red": (220, 20, 40),
    "blue": (20, 70, 220),
    "green": (30, 140, 40),
    "black": (0, 0, 0),
    "white": (255, 255, 255),
}


def brightness(images):
    return np.outer(images[:, :8].mean(axis=(1, 2, 3)), [0, 3, 1]) + np.array([0, 1, 0.5])


def explained(photograph="grey", **fields):
    if not isinstance(photograph, Image.Image):
        photograph = Image.new("RGB", (SIDE, SIDE), photograph)
    fields = {"method": "rise", "budget": 100, "size": (24, 24)} | fields
    return saliq.explain(photograph, brightness, **fields)


def overlay(done, saliency, kind="signed"):
    done.map = done.arrays["signed"] = saliency
    done.result.picture_kind = kind
    return np.asarray(done.overlay(), int)


def change(done, saliency, kind="signed"):
    """How far each pixel's colour is from the one that it has under an empty map."""
    return np.abs(overlay(done, saliency, kind) - overlay(done, NOTHING, kind)).max(axis=2)


def spot(place, value=1.0):
    saliency = NOTHING.copy()
    saliency[place] = value
    return saliency


def plotted(done):
    return np.asarray(done.plot(Figure().subplots()).images[0].get_array())


@pytest.mark.parametrize("colour", ["red", "blue", "green"])
def test_the_photograph_keeps_its_colour(colour):
    pixel = overlay(explained(PHOTOGRAPHS[colour]), spot(OBJECT))[10, 10]
    assert pixel.argmax() == np.argmax(PHOTOGRAPHS[colour])
    assert np.ptp(pixel) > np.ptp(PHOTOGRAPHS[colour]) / 2


@pytest.mark.parametrize("kind", ["signed", "magnitude", "mask"])
@pytest.mark.parametrize("colour", ["black", "white"])
def test_values_near_zero_are_invisible(colour, kind):
    faint = 0.08 * (np.sign(NOISE) if kind == "signed" else NOISE > 0)
    changed = change(explained(colour), np.where(spot(OBJECT), 1, faint), kind)
    assert changed[OBJECT].min() > 50
    assert not changed[:50].any()


@pytest.mark.parametrize("colour", PHOTOGRAPHS)
@pytest.mark.parametrize(
    ("kind", "sign"), [("signed", 1), ("signed", -1), ("magnitude", 1), ("rank", 1), ("mask", 1)]
)
def test_the_map_shows_in_lightness_alone_on_any_colour(colour, kind, sign):
    done, luma = explained(PHOTOGRAPHS[colour]), [0.3, 0.59, 0.11]
    small = np.s_[90:110, 90:110]
    across = (overlay(done, spot(small, sign), kind) @ luma)[100, 80:100]
    assert np.abs(across - across[0]).max() > 70


def test_the_photograph_shows_through_the_strongest_colour():
    stripes = np.zeros((SIDE, SIDE, 3), np.uint8)
    stripes[::2] = 255
    under = overlay(explained(Image.fromarray(stripes)), spot(OBJECT))[90:92, 110]
    assert (under[0] - under[1]).min() > 50


@pytest.mark.parametrize("kind", ["signed", "magnitude"])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_one_outlier_does_not_hide_the_rest(kind, noise):
    saliency = spot(OBJECT) + spot(CORNER, 1000) + noise * np.abs(NOISE)
    changed = change(explained(), saliency, kind)
    assert min(changed[OBJECT].min(), changed[CORNER].min()) > 40
    assert not changed[:50].any()


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("radius", [1, 3, 6])
def test_one_small_spot_is_shown_at_its_size_and_the_noise_around_it_is_not(radius, noise):
    distance = np.hypot(*np.indices((SIDE, SIDE)) - 100)
    changed = change(explained(), np.exp(-((distance / radius) ** 2) / 2) + noise * NOISE)
    assert changed[100, 100] > 50
    assert (changed[distance > 3 * radius + 1] > 30).mean() < 0.01
    assert noise or not changed[distance > 2.5 * radius + 1].any()


@pytest.mark.parametrize("kind", ["signed", "magnitude", "rank", "mask"])
def test_a_flat_map_is_painted_as_nothing(kind):
    assert not change(explained(), NOTHING + 0.7, kind).any()


@pytest.mark.parametrize("colour", ["black", "white", "#464646"])
def test_what_a_crop_left_out_is_marked(colour):
    wide = Image.new("RGB", (2 * SIDE, SIDE), colour)
    cropped = overlay(explained(wide, resize="center-crop"), NOTHING)
    whole = overlay(explained(wide), NOTHING)
    assert not np.ptp(whole, axis=(0, 1)).any()
    marked = np.abs(cropped - whole).max(axis=(0, 2)) > 30
    assert marked[[99, 300]].all()
    assert not marked[100:300].any()
    assert colour == "#464646" or marked[:100].all()


def test_each_sign_is_where_it_belongs_in_a_large_cropped_image():
    done = explained(Image.new("RGB", (4096, 2048), "grey"), resize="center-crop")
    saliency = spot(np.s_[:100, :100]) - spot(np.s_[100:, 100:])
    warmth = overlay(done, saliency) @ [1, 0, -1]
    assert warmth.shape == (512, 1024)
    assert warmth[128, 384] > 30 > -30 > warmth[384, 640]
    assert not warmth[:, :255].any()
    assert warmth[128, 640] == 0


def test_the_saved_figure_is_the_plotted_one_whose_axes_count_the_images_pixels(tmp_path):
    done = explained(Image.open(BytesIO(toys.photo(300, 2000))))
    np.testing.assert_array_equal(Image.open(done.save(tmp_path) / "figure.png"), plotted(done))
    done.arrays["signed"] = spot(np.s_[150:170, 40:60])
    (shown,) = done.plot(Figure().subplots()).images
    left, right, bottom, top = shown.get_extent()
    red = (np.asarray(shown.get_array(), int) @ [1, 0, -1] > 60)[:1100]
    row, column = (np.mean(each) + 0.5 for each in red.nonzero())
    height, width = shown.get_size()
    assert left + column / width * (right - left) == pytest.approx(75, abs=2)
    assert top + row / height * (bottom - top) == pytest.approx(1600, abs=4)


def test_a_contrast_names_both_classes_and_both_probabilities(tmp_path):
    done = explained(labels=["a", "cat", "dog"], contrast="dog")
    cat, dog = done.target.probability, done.contrast.probability
    title = f"cat: probability {cat:.3g}, against dog: probability {dog:.3g}"
    assert title in str(done)
    assert title in done._repr_html_()
    report = (done.save(tmp_path) / "report.html").read_text()
    assert f"It gave “cat” a probability of {cat:.1%}." in report
    assert f"The map sets “cat” against “dog” ({dog:.1%})." in report
    for prediction in (done.target, done.contrast):
        for field, other in (("label", "w" * 5000), ("probability", 0.123), ("probability", None)):
            before = plotted(done)
            setattr(prediction, field, other)
            assert not np.array_equal(plotted(done), before)


@pytest.mark.parametrize("label", ["$x^{$", "кошка", "قطة", "two\nlines\0", "long " * 2000])
def test_any_label_is_drawn_inside_the_figure(label):
    plain, labelled = (plotted(explained(labels=["a", each, "c"])) for each in ("", label))
    assert plain.shape == labelled.shape
    assert (plain != labelled).any()
    assert (labelled[:, -30:] == 255).all()


def test_a_label_that_no_font_has_gives_way_to_the_index():
    unknown, unnamed = (plotted(explained(labels=["a", each, "c"])) for each in ("\U000f0000", ""))
    np.testing.assert_array_equal(unknown, unnamed)


@pytest.mark.parametrize(
    ("levels", "white"), [(np.uint8, 255), (np.uint16, 65535)], ids=["8 bits", "16 bits"]
)
def test_a_tiny_grey_image_fills_the_figure(levels, white):
    digit = np.zeros((28, 28), levels)
    digit[:, 14:] = white
    done = saliq.explain(digit, lambda images: images.mean(axis=(1, 2)), budget=100)
    done.arrays["signed"] = NOTHING
    assert done.overlay().size == (28, 28)
    assert (plotted(done)[500].max(axis=1) == 0).sum() == 512
