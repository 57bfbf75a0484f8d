"""Writing pixels as a PNG file."""

from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from saliq.arrays import Pixels


def as_png(pixels: Pixels) -> bytes:
    return encode_png(np.rint(pixels * 255).astype(np.uint8).transpose(1, 2, 0))


def encode_png(levels: NDArray[np.uint8]) -> bytes:
    """The levels are height × width × channels."""
    file = BytesIO()
    image = Image.fromarray(levels[:, :, 0] if levels.shape[2] == 1 else levels)
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
