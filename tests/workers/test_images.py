from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from schemas.errors import SaliqError
from schemas.explanations import Region
from tests.support.toys import encode, random_image, spec_for
from workers import images, pictures

LEVELS = np.random.default_rng(0).integers(0, 256, (6, 10, 3), dtype=np.uint8)
COLOUR = Image.fromarray(LEVELS)
GREY = COLOUR.convert("L")


def rotated():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encode(COLOUR.transpose(Image.Transpose.ROTATE_90), exif=exif)


@pytest.mark.parametrize(
    ("file", "clean"),
    [
        (rotated(), COLOUR),
        (encode(COLOUR.convert("CMYK"), "TIFF"), COLOUR),
        (encode(COLOUR, "WEBP", lossless=True), COLOUR),
        (encode(GREY, "GIF"), GREY),
        (encode(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)), GREY),
        (encode(Image.new("RGBA", (10, 6), (9, 9, 9, 0))), Image.new("L", (10, 6), 255)),
    ],
    ids=["exif", "cmyk", "webp", "palette", "16-bit", "transparent"],
)
def test_a_file_gives_the_picture_that_a_viewer_shows(file, clean):
    np.testing.assert_array_equal(images.decode(file), clean.convert("RGB"))


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (b"plain text", "not an image"),
        (encode(COLOUR.resize((200, 200)), "JPEG")[:2000], "damaged"),
        (encode(GREY.convert("F"), "TIFF"), "32-bit"),
        (encode(Image.new("1", (10_000, 9_000))), "80 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(file, words):
    with pytest.raises(SaliqError, match=words):
        images.decode(file)


def test_a_centre_crop_shows_the_model_the_middle():
    pixels, region = images.fit(COLOUR, spec_for(random_image(3, 6, 6), resize="center-crop"))
    assert region == Region(x=2, y=0, width=6, height=6)
    np.testing.assert_allclose(pixels.transpose(1, 2, 0) * 255, LEVELS[:, 2:8], atol=1e-4)


def test_the_overlay_puts_each_sign_where_it_belongs_in_the_whole_image():
    saliency = np.zeros((20, 20))
    saliency[:10, :10], saliency[10:, 10:] = 1, -1
    region = Region(x=1024, y=0, width=2048, height=2048)
    png = pictures.overlay(Image.new("RGB", (4096, 2048), "grey"), region, saliency, "signed")
    picture = Image.open(BytesIO(png))
    warmth = np.asarray(picture, int) @ [1, 0, -1]
    assert picture.size == (1024, 512)
    assert warmth[128, 384] > 30 > -30 > warmth[384, 640]
    assert not warmth[:, :255].any()
    assert warmth[128, 640] == 0
    assert "Signed" in picture.text["Description"]
