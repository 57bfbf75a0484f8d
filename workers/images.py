"""From an uploaded file to the pixels that a model sees."""

from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from schemas.errors import Cause, SaliqError
from schemas.explanations import Region
from schemas.limits import MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS
from schemas.models import InputSpec
from workers.methods.interface import Pixels

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM")
Image.MAX_IMAGE_PIXELS = None  # `decode` applies saliq's own limit, before it reads any pixel.


def decode(data: bytes, background: str = "white") -> Image.Image:
    """The upright image in 8-bit RGB, with the background behind whatever is transparent."""
    if len(data) > MAX_IMAGE_BYTES:
        raise SaliqError(Cause.TOO_LARGE, f"An image may have {MAX_IMAGE_BYTES >> 20} MiB at most.")
    try:
        image: Image.Image = Image.open(BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_IMAGE_PIXELS:
            raise SaliqError(
                Cause.TOO_LARGE,
                f"The image is {image.width} × {image.height}; "
                f"the limit is {MAX_IMAGE_PIXELS // 10**6} megapixels.",
            )
        ImageOps.exif_transpose(image, in_place=True)
    except UnidentifiedImageError:
        raise SaliqError(
            Cause.INVALID_IMAGE, f"The file is not an image in one of {', '.join(FORMATS)}."
        ) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise SaliqError(Cause.INVALID_IMAGE, f"The image is damaged: {error}") from None
    if image.mode in ("I", "F"):
        raise SaliqError(
            Cause.INVALID_IMAGE,
            "The image has 32-bit samples, whose range is unknown. Save it with 8 or 16 bits.",
        )
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip at 255.
        image = Image.fromarray(np.rint(np.asarray(image) / np.float32(257)).astype(np.uint8))
    if image.has_transparency_data:
        behind = Image.new("RGBA", image.size, background)
        image = Image.alpha_composite(behind, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def fit(image: Image.Image, spec: InputSpec) -> tuple[Pixels, Region]:
    """The model's view (channels × height × width), and the box of the image that it covers."""
    height, width = spec.size
    across, down = float(image.width), float(image.height)
    if spec.resize == "center-crop":
        across, down = min(across, down * width / height), min(down, across * height / width)
    x, y = (image.width - across) / 2, (image.height - down) / 2
    view = image.resize((width, height), Image.Resampling.BICUBIC, (x, y, x + across, y + down))
    levels = np.atleast_3d(np.asarray(view.convert("L") if spec.channels == 1 else view))
    pixels = np.ascontiguousarray(levels.transpose(2, 0, 1), np.float32) / np.float32(255)
    return pixels, Region(x=x, y=y, width=across, height=down)


def as_png(pixels: Pixels) -> bytes:
    """The file that `fit` turns back into exactly these pixels."""
    return encode_png(np.rint(pixels * 255).astype(np.uint8).transpose(1, 2, 0))


def encode_png(levels: NDArray[np.uint8]) -> bytes:
    """From height × width × channels."""
    file = BytesIO()
    image = Image.fromarray(levels[:, :, 0] if levels.shape[2] == 1 else levels)
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
