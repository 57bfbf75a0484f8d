"""An image as a program has it, turned into the file that a record names."""

import os
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps

from saliq.imaging.limits import require_size
from saliq_schemas.errors import Cause, SaliqError, about_field

ImageLike = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | ArrayLike
PNG_MODES = "1", "L", "LA", "P", "RGB", "RGBA", "I;16"
ROUNDING = 1e-3
"""Resizing in floating point may leave values this far outside 0..1."""


def as_file(image: ImageLike) -> bytes:
    """A file stays as it is. Pixels in memory are saved without loss, but floats are rounded."""
    if isinstance(image, str | os.PathLike):
        return Path(image).read_bytes()
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if hasattr(image, "read"):
        return bytes(image.read())
    picture = image if isinstance(image, Image.Image) else _picture(np.asarray(image))
    require_size(*picture.size)
    picture, file = ImageOps.exif_transpose(picture), BytesIO()
    if picture.mode in PNG_MODES:
        picture.save(file, "PNG", compress_level=1)
    elif picture.mode.startswith(("I", "F")):
        picture.save(file, "TIFF")
    else:
        picture.convert("RGBA" if picture.has_transparency_data else "RGB").save(file, "PNG")
    return file.getvalue()


def file_name(image: ImageLike) -> str | None:
    """Return the name, without its folder, of an image that is a path or an open file."""
    path = getattr(image, "name", None) if hasattr(image, "read") else image
    return Path(path).name if isinstance(path, str | os.PathLike) else None


def second_file(image: ImageLike | None) -> bytes | None:
    """Do the same for `compare_to`."""
    with about_field("compare_to"):
        return None if image is None else as_file(image)


def is_grey_array(image: ImageLike) -> bool:
    shape: tuple[int, ...] = getattr(image, "shape", ())
    return len(shape) == 2 or (len(shape) == 3 and shape[2] == 1)


def _picture(array: NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise _refuse(
            f"The array has the shape {array.shape}. One image is needed, as height × width or "
            "height × width × channels, so move a first axis of channels to the end."
        )
    if array.dtype.kind == "f":
        if not np.abs(array - 0.5).max() <= 0.5 + ROUNDING:
            raise _refuse(
                f"The array's floats run from {array.min():.3g} to {array.max():.3g}. Give the "
                "image in 0..1, before any normalisation, or as uint8."
            )
        array = np.rint(array.clip(0, 1) * 255).astype(np.uint8)
    deep_grey = array.ndim == 2 and array.dtype in (np.uint16, np.int16)
    if array.dtype != np.uint8 and not deep_grey:
        raise _refuse(f"The array holds {array.dtype}. Give uint8, or floats in 0..1.")
    return Image.fromarray(array)


def _refuse(detail: str) -> SaliqError:
    return SaliqError(Cause.INVALID_IMAGE, detail)
