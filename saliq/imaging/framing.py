"""Bringing an image to the size of a model's input.

The view is what the model sees of the image, and what methods perturb. A letterbox's bars are not
part of it: they are added on the way into the model, so they never change and get no saliency.
"""

from math import floor

import numpy as np
from PIL import Image

from saliq.arrays import Pixels
from saliq.imaging import as_png, linear_resizing
from saliq.imaging.resizing import resized
from saliq_schemas.explanations import Region
from saliq_schemas.models import InputSpec

MOST_SCALED = 2**22
"""Beyond this many pixels only the crop is computed, which may round differently."""


def fit(image: Image.Image, spec: InputSpec) -> tuple[Pixels, Region]:
    """Return the model's view (channels × height × width), and the image's box that it covers."""
    height, width = view_size(image.size, spec)
    scaled = [height, width] if spec.follows_image else _before_crop(spec)
    if spec.resize == "center-crop":
        sides = image.height, image.width
        new, old = max(zip(scaled, sides, strict=True), key=lambda pair: pair[0] / pair[1])
        scaled = [side * new // old for side in sides]
    top, left = (0, 0) if spec.follows_image else _offsets(scaled, spec)
    x, right = left * image.width / scaled[1], (left + width) * image.width / scaled[1]
    y, bottom = top * image.height / scaled[0], (top + height) * image.height / scaled[0]
    if spec.interpolation == "opencv-linear":
        view = linear_resizing.resized(image, (scaled[1], scaled[0]), (left, top, width, height))
    elif scaled[0] * scaled[1] <= MOST_SCALED:  # This matches the frameworks, level for level.
        view = resized(image, (scaled[1], scaled[0]), Image.Resampling[spec.interpolation.upper()])
        view = view.crop((left, top, left + width, top + height))
    else:
        resampling = Image.Resampling[spec.interpolation.upper()]
        view = image.resize((width, height), resampling, (x, y, right, bottom))
    levels = np.atleast_3d(np.asarray(view.convert("L") if spec.channels == 1 else view))
    pixels = np.ascontiguousarray(levels.transpose(2, 0, 1), np.float32) / np.float32(255)
    return pixels, Region(x=x, y=y, width=right - x, height=bottom - y)


def refit(image: Image.Image, spec: InputSpec) -> Pixels:
    """Return the view of an image that may have come from `unfit`.

    Scaling the shorter side twice can move a side by one step, so such an image keeps its size.
    """
    sides = image.height, image.width
    step, view = spec.size_step or 1, view_size(image.size, spec)
    close = all(abs(new - old) in (0, step) for new, old in zip(view, sides, strict=True))
    if spec.resize == "shorter-side" and close:
        spec = spec.model_copy(update={"resize": "stretch", "size": sides})
    return fit(image, spec)[0]


def unfit(pixels: Pixels, spec: InputSpec) -> bytes:
    """Return a file that `refit` turns back into these pixels. The crop takes off its margins."""
    if spec.follows_image:
        return as_png(pixels)
    scaled = _before_crop(spec)
    margins = [
        (start, whole - kept - start)
        for start, kept, whole in zip(_offsets(scaled, spec), spec.size, scaled, strict=True)
    ]
    return as_png(np.pad(pixels, [(0, 0), *margins]))


def view_size(image_size: tuple[int, int], spec: InputSpec) -> tuple[int, int]:
    """Return the height and the width of the view of an image of this width and height."""
    width, height = image_size
    if spec.resize == "letterbox":
        scale = min(spec.size[0] / height, spec.size[1] / width)
        return max(1, round(height * scale)), max(1, round(width * scale))
    if spec.resize == "shorter-side":
        step = spec.size_step or 1
        sides = _with_shorter_side(*sorted(image_size), *sorted(spec.size))
        short, long = (max(step, side - side % step) for side in sides)
        return (long, short) if width < height else (short, long)
    return spec.size


def view_of(region: Region, spec: InputSpec) -> tuple[int, int]:
    """Return the same for the view that covers this region, which is also its map's shape."""
    return view_size((round(region.width), round(region.height)), spec)


def bars(view: tuple[int, ...], spec: InputSpec) -> list[tuple[int, int]]:
    """Return a letterbox's rows above and below a view of this size, and its columns beside it."""
    if spec.resize != "letterbox":
        return [(0, 0), (0, 0)]
    spare = [whole - side for whole, side in zip(spec.size, view, strict=True)]
    if spec.size_step:
        spare = [each % spec.size_step for each in spare]
    return [(each // 2, each - each // 2) for each in spare]


def _with_shorter_side(short: int, long: int, wanted: int, most: int) -> tuple[int, int]:
    """Scale two sides as transformers does, with its rounding. The longer stops at `most`."""
    exact = most * short / long if long / short * wanted > most else wanted
    return (short, long) if short == round(exact) else (round(exact), int(exact * long / short))


def _before_crop(spec: InputSpec) -> list[int]:
    return [floor(side / spec.crop + 1e-6) for side in spec.size]


def _offsets(scaled: list[int], spec: InputSpec) -> list[int]:
    whole = round if spec.crop_offset == "round" else floor
    return [whole((side - kept) / 2) for side, kept in zip(scaled, spec.size, strict=True)]
