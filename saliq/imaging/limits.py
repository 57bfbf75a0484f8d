"""The limits on an image, which are applied to its headers before any pixel is decoded."""

from struct import unpack_from

from PIL import Image

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.limits import MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS

MAX_DECODED_BYTES = 8 * MAX_IMAGE_PIXELS
"""This is room for four 16-bit bands at the most pixels."""
JPEG_2000_START = b"\xff\x4f\xff\x51"
JPEG_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}


def require_file_size(length: int) -> None:
    if length > MAX_IMAGE_BYTES:
        raise SaliqError(Cause.TOO_LARGE, f"An image may have {MAX_IMAGE_BYTES >> 20} MiB at most.")


def require_size(width: int, height: int, bytes_per_pixel: int = 1) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise SaliqError(
            Cause.TOO_LARGE,
            f"The image is {width} × {height}; "
            f"the limit is {MAX_IMAGE_PIXELS // 10**6} megapixels.",
        )
    if (decoded := width * height * bytes_per_pixel) > MAX_DECODED_BYTES:
        raise SaliqError(
            Cause.TOO_LARGE,
            f"The image's bands take {decoded // 10**6} MB when decoded; "
            f"the limit is {MAX_DECODED_BYTES // 10**6} MB.",
        )


def too_many_pixels() -> SaliqError:
    """Return the refusal for an image that Pillow's own guard has stopped, at an unknown size."""
    limit = min(MAX_IMAGE_PIXELS, Image.MAX_IMAGE_PIXELS or MAX_IMAGE_PIXELS)
    return SaliqError(
        Cause.TOO_LARGE, f"The image is too large; the limit is {limit / 10**6:g} megapixels."
    )


def require_stream_within(stream: bytes, samples: int) -> None:
    """A JPEG, JPEG-LS or JPEG 2000 stream inside a file has a size of its own, which must fit."""
    if stream.startswith(b"\xff\xd8"):
        at = 2
        while (marker := stream[at + 1]) not in JPEG_FRAME_MARKERS:
            at += 1 if marker == 0xFF else 2 + unpack_from(">H", stream, at + 2)[0]
        height, width, bands = unpack_from(">HHB", stream, at + 5)
    else:
        width, height, bands = unpack_from(">II24xH", stream, stream.index(JPEG_2000_START) + 8)
    if width * height * bands > samples:
        raise ValueError(f"its compressed data are {width} × {height}, more than its header says")
