"""Bringing an image to the size of a model's input."""

from math import floor

import numpy as np
from PIL import Image

from saliq.arrays import Pixels
from saliq.imaging import as_png
from saliq_schemas.explanations import Region
from saliq_schemas.models import InputSpec

MOST_SCALED = 2**22
"""Beyond this many pixels only the crop is computed, which may round differently."""


def fit(image: Image.Image, spec: InputSpec) -> tuple[Pixels, Region]:
    """Return the model's view (channels × height × width), and the image's box that it covers."""
    height, width = spec.size
    scaled = _before_crop(spec)
    if spec.resize == "center-crop":
        sides = image.height, image.width
        new, old = max(zip(scaled, sides, strict=True), key=lambda pair: pair[0] / pair[1])
        scaled = [side * new // old for side in sides]
    top, left = _offsets(scaled, spec)
    x, right = left * image.width / scaled[1], (left + width) * image.width / scaled[1]
    y, bottom = top * image.height / scaled[0], (top + height) * image.height / scaled[0]
    resampling = Image.Resampling[spec.interpolation.upper()]
    if scaled[0] * scaled[1] <= MOST_SCALED:  # This matches the frameworks, level for level.
        view = image.resize((scaled[1], scaled[0]), resampling)
        view = view.crop((left, top, left + width, top + height))
    else:
        view = image.resize((width, height), resampling, (x, y, right, bottom))
    levels = np.atleast_3d(np.asarray(view.convert("L") if spec.channels == 1 else view))
    pixels = np.ascontiguousarray(levels.transpose(2, 0, 1), np.float32) / np.float32(255)
    return pixels, Region(x=x, y=y, width=right - x, height=bottom - y)


def unfit(pixels: Pixels, spec: InputSpec) -> bytes:
    """Return a file that `fit` turns back into these pixels. The crop takes off its margins."""
    scaled = _before_crop(spec)
    margins = [
        (start, whole - kept - start)
        for start, kept, whole in zip(_offsets(scaled, spec), spec.size, scaled, strict=True)
    ]
    return as_png(np.pad(pixels, [(0, 0), *margins]))


def _before_crop(spec: InputSpec) -> list[int]:
    return [floor(side / spec.crop + 1e-6) for side in spec.size]


def _offsets(scaled: list[int], spec: InputSpec) -> list[int]:
    whole = round if spec.crop_offset == "round" else floor
    return [whole((side - kept) / 2) for side, kept in zip(scaled, spec.size, strict=True)]
