"""Reading and writing image files."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from schemas.errors import Cause, SaliqError
from schemas.limits import MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS
from schemas.models import SampleRange
from workers.methods.interface import Pixels

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF", "PPM")
FIRST_FRAME = "The file has several frames or pages, of which this is the first."
register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = None  # `decode` applies saliq's own limit, before it reads any pixel.


def decode(
    data: bytes, enough: int = 0, background: str = "white", *, range: SampleRange | None = None
) -> Image.Image:
    """The upright image in 8-bit RGB, with the background behind whatever is transparent.

    A JPEG may be reduced as it is read, to no less than `enough` pixels a side. `info` has the
    full `size`, and `notes` for the result on how the file was read.
    """
    with _opened(data) as image:
        several = getattr(image, "is_animated", False) and image.format not in ("MPO", "HEIF")
        deep = image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")
        full = image.size
        if enough:
            image.draft(None, (enough, enough))
        image.load()
        read = image.size
        image.getexif()
        image.info.pop("exif", None)  # Or it is written again, which fails on an ill-formed tag.
        ImageOps.exif_transpose(image, in_place=True)
    if deep:  # Pillow's own conversion would clip at 255.
        low, high = range or (0, 65535)
        levels = (np.asarray(image, np.float32) - low) * np.float32(255 / (high - low))
        image = Image.fromarray(np.rint(levels).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        behind = Image.new("RGBA", image.size, background)
        image = Image.alpha_composite(behind, image.convert("RGBA"))
    image = image if image.mode == "RGB" else image.convert("RGB")
    notes = [FIRST_FRAME] if several else []
    image.info |= {"size": full if image.size == read else full[::-1], "notes": notes}
    return image


def check(data: bytes) -> None:
    """Refuse what `decode` would. A JPEG is read at an eighth of its size, which is quicker."""
    with _opened(data) as image:
        image.draft(None, (1, 1))
        image.load()


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    if len(data) > MAX_IMAGE_BYTES:
        raise SaliqError(Cause.TOO_LARGE, f"An image may have {MAX_IMAGE_BYTES >> 20} MiB at most.")
    try:
        image = Image.open(BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_IMAGE_PIXELS:
            raise SaliqError(
                Cause.TOO_LARGE,
                f"The image is {image.width} × {image.height}; "
                f"the limit is {MAX_IMAGE_PIXELS // 10**6} megapixels.",
            )
        if image.mode in ("I", "F") and (image.mode, image.format) != ("I", "PPM"):
            raise SaliqError(
                Cause.INVALID_IMAGE,
                "The image has signed or 32-bit samples, whose range is unknown. "
                "Save it with 8 or 16 unsigned bits.",
            )
        yield image
    except UnidentifiedImageError:
        raise SaliqError(
            Cause.INVALID_IMAGE, f"The file is not an image in one of {', '.join(FORMATS)}."
        ) from None
    except (OSError, ValueError, SyntaxError, RuntimeError, EOFError) as error:
        raise SaliqError(Cause.INVALID_IMAGE, f"The image is damaged: {error}") from None


def as_png(pixels: Pixels) -> bytes:
    return encode_png(np.rint(pixels * 255).astype(np.uint8).transpose(1, 2, 0))


def encode_png(levels: NDArray[np.uint8]) -> bytes:
    """From height × width × channels."""
    file = BytesIO()
    image = Image.fromarray(levels[:, :, 0] if levels.shape[2] == 1 else levels)
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
