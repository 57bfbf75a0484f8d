import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from saliq import imaging
from saliq.imaging import framing, resizing
from saliq_schemas.explanations import Region
from tests.support.toys import random_image, spec_for

LEVELS = np.random.default_rng(0).integers(0, 256, (6, 10, 3), dtype=np.uint8)


def test_a_centre_crop_shows_the_model_the_middle():
    spec = spec_for(random_image(3, 6, 6), resize="center-crop")
    pixels, region = framing.fit(Image.fromarray(LEVELS), spec)
    assert region == Region(x=2, y=0, width=6, height=6)
    np.testing.assert_allclose(pixels.transpose(1, 2, 0) * 255, LEVELS[:, 2:8], atol=1e-4)


@pytest.mark.parametrize(("offset", "left", "top"), [("round", 62, 6), ("floor", 61, 5)])
@pytest.mark.parametrize("kind", ["bicubic", "bilinear", "nearest", "lanczos"])
def test_it_is_a_resize_of_the_shorter_side_and_then_a_crop(offset, left, top, kind):
    photo = Image.fromarray(LEVELS).resize((593, 401), Image.Resampling.BICUBIC)
    scaled = photo.resize((347, 235), Image.Resampling[kind.upper()])
    fields = {"resize": "center-crop", "crop": 0.95, "crop_offset": offset, "interpolation": kind}
    pixels, _ = framing.fit(photo, spec_for(np.empty((3, 224, 224)), **fields))
    wanted = scaled.crop((left, top, left + 224, top + 224))
    np.testing.assert_allclose(pixels.transpose(1, 2, 0) * 255, wanted, atol=1e-4)


sides = st.tuples(st.integers(1, 40), st.integers(1, 40))
framings = st.fixed_dictionaries(
    {
        "resize": st.sampled_from(["stretch", "center-crop"]),
        "crop": st.floats(0.25, 1),
        "crop_offset": st.sampled_from(["round", "floor"]),
        "interpolation": st.sampled_from(["bicubic", "bilinear", "nearest", "lanczos"]),
    }
)


@given(sides, st.sampled_from([1, 3]), framings)
def test_fit_undoes_unfit(size, channels, fields):
    pixels = np.rint(random_image(channels, *size) * 255) / np.float32(255)
    spec = spec_for(pixels, **fields)
    again, _ = framing.fit(imaging.decode(framing.unfit(pixels, spec)), spec)
    np.testing.assert_array_equal(again, pixels)


@given(sides, st.sampled_from([(1, 1), (20_000, 3), (2, 9000), (31, 17)]), framings)
def test_the_region_lies_in_an_image_of_any_shape(size, photo, fields):
    pixels, box = framing.fit(
        Image.new("RGB", photo, "red"), spec_for(np.empty((3, *size)), **fields)
    )
    assert pixels.shape == (3, *size)
    assert (pixels[0] == 1).all()
    assert 0 <= box.x < box.x + box.width <= photo[0] + 1e-9
    assert 0 <= box.y < box.y + box.height <= photo[1] + 1e-9


@pytest.mark.parametrize("kind", ["bicubic", "bilinear", "nearest", "lanczos"])
@pytest.mark.parametrize(
    "shape", [(401, 593), (1301, 131), (600, 330), (37, 3001), (3001, 11), (50, 60)]
)
def test_resizing_on_several_cores_gives_pillows_very_levels(shape, kind, monkeypatch):
    monkeypatch.setattr(resizing, "FEWEST_PIXELS", 100)
    monkeypatch.setattr(resizing, "usable_cores", lambda: 7)
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    resampling = Image.Resampling[kind.upper()]
    for size in (224, 224), (97, 31), (9, 400):
        assert resizing.resized(photo, size, resampling) == photo.resize(size, resampling)
