"""A small file that declares a huge image is refused from its header, and nothing is printed."""

import zlib
from struct import pack

import pytest
from PIL import Image

from saliq import imaging
from saliq_schemas.errors import Cause, SaliqError
from tests.support.toys import encode

pytestmark = pytest.mark.filterwarnings("error")

SMALL = Image.new("RGB", (16, 16), "red")
SIDES = 10_000, 16_000
"""Pillow's own guard warns at the first and raises at the second."""


def patched(file, at, new):
    return file[:at] + new + file[at + len(new) :]


def png(side, **options):
    file = patched(encode(SMALL, "PNG", **options), 16, pack(">II", side, side))
    return patched(file, 29, pack(">I", zlib.crc32(file[12:29])))


def animated_png(side):
    return png(side, save_all=True, append_images=[Image.new("RGB", (16, 16))], disposal=1)


def jpeg(side):
    file = encode(SMALL, "JPEG")
    return patched(file, file.index(b"\xff\xc0") + 5, pack(">HH", side, side))


def bmp(side):
    return patched(encode(SMALL, "BMP"), 18, pack("<II", side, side))


def tiff(side):
    file = encode(SMALL, "TIFF")
    for tag in (256, 257):
        file = file.replace(pack("<HHII", tag, 4, 1, 16), pack("<HHII", tag, 4, 1, side))
    return file


def ppm(side):
    return b"P6 %d %d 255 " % (side, side)


def gif(side):
    return patched(encode(SMALL, "GIF"), 6, pack("<HH", side, side))


def gif_with_a_frame_beyond_its_screen(side):
    file = encode(SMALL, "GIF", comment=b"commas, too", disposal=2)
    return patched(file, file.index(b"," + pack("<4H", 0, 0, 16, 16)) + 5, pack("<HH", side, side))


def webp(side):
    file = encode(SMALL, "WEBP", lossless=True)
    return patched(file, 21, pack("<I", (side - 1) | (side - 1) << 14))


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize(
    "bomb", [png, animated_png, jpeg, bmp, tiff, ppm, gif, gif_with_a_frame_beyond_its_screen, webp]
)
def test_a_bomb_is_too_large(bomb, side):
    for read in (imaging.check, imaging.decode):
        with pytest.raises(SaliqError, match="the limit is 80 megapixels") as refusal:
            read(bomb(side))
        assert refusal.value.cause == Cause.TOO_LARGE


def test_a_heic_file_is_judged_by_its_picture_and_not_by_its_thumbnail():
    file = encode(SMALL.resize((256, 128)), "HEIF", thumbnails=[64])
    assert imaging.decode(file, enough=16).size == (256, 128)
