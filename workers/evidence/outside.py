"""How much of a map lies outside the place where the model should look."""

import numpy as np
from PIL import Image

from schemas.checks import Expected
from schemas.errors import Cause, SaliqError
from schemas.explanations import Region
from schemas.text import from_base64
from workers import images
from workers.methods.interface import Floats

MOST_LABELS = 8
"""A mask with more levels than this has soft edges."""


def read_mask(file: bytes) -> Image.Image:
    """White inside and black outside. Every label counts, but not a JPEG's specks."""
    levels = np.asarray(images.decode(file, background="black")).max(axis=2)
    labelled = np.count_nonzero(np.bincount(levels.ravel())) <= MOST_LABELS
    inner = levels > (0 if labelled else levels.max() // 2)
    return Image.fromarray(inner.astype(np.uint8) * 255)


def inside(
    expected: Expected, size: tuple[int, int], region: Region, shape: tuple[int, ...]
) -> Floats:
    """For each pixel of a map that covers `region` of an image of `size`, its share inside."""
    covered = np.zeros(shape)
    for x, y, width, height in expected.boxes:
        if x >= size[0] or y >= size[1] or x + width <= 0 or y + height <= 0:
            raise _refuse(
                f"a box at {x:g}, {y:g} misses the image of {size[0]} × {size[1]} pixels."
            )
        down = _overlap(y - region.y, height, region.height, shape[0])
        across = _overlap(x - region.x, width, region.width, shape[1])
        covered = np.maximum(covered, np.outer(down, across))
    if expected.mask is not None:
        try:
            mask = read_mask(from_base64(expected.mask, "mask"))
        except SaliqError:
            raise _refuse("the mask is not an image in base64.") from None
        if not mask.getbbox():
            raise _refuse("the mask is black all over.")
        corners = np.array(
            [[region.x, region.y], [region.x + region.width, region.y + region.height]]
        )
        box = np.minimum(corners / size * mask.size, mask.size).ravel().tolist()
        fitted = mask.resize((shape[1], shape[0]), Image.Resampling.BOX, tuple(box))
        covered = np.maximum(covered, np.asarray(fitted) / 255)
    elif not expected.boxes:
        raise _refuse("give boxes or a mask.")
    return covered


def share_outside(saliency: Floats, covered: Floats) -> float | None:
    """Of the map's positive values. None if it has none."""
    evidence = np.maximum(saliency, 0)
    return float(np.vdot(evidence, 1 - covered) / evidence.sum()) if evidence.any() else None


def _overlap(start: float, length: float, extent: float, pixels: int) -> Floats:
    edges = np.arange(pixels + 1.0)
    return np.diff(edges.clip(start * pixels / extent, (start + length) * pixels / extent))


def _refuse(detail: str) -> SaliqError:
    return SaliqError(Cause.INVALID_REQUEST, f"expected: {detail}")
