"""How much of a map lies outside the place where the model should look."""

from typing import Literal

import numpy as np
from PIL import Image

from saliq import imaging, stored_maps
from saliq.arrays import Floats
from saliq_schemas.checks import Expected
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import MapKind, Region
from saliq_schemas.records import Provenance
from saliq_schemas.tasks import Rectangle
from saliq_schemas.text import from_base64

MOST_LABELS = 8
"""A mask with more levels than this has soft edges."""
LEAST_POSITIVE = 0.1
"""Positive values with a smaller share of the map's weight are too slight to be judged alone."""
TOP_SHARES = np.array([0.005, 0.01, 0.02, 0.05])
"""A ranking is judged by these shares of its top pixels."""


def read_mask(file: bytes) -> Image.Image:
    """Return a mask that is white inside. Every label counts, but a JPEG's specks do not."""
    levels = np.asarray(imaging.decode(file, background="black")).max(axis=2)
    labelled = np.count_nonzero(Image.fromarray(levels).histogram()) <= MOST_LABELS
    inner = levels > (0 if labelled else levels.max() // 2)
    return Image.fromarray(inner.astype(np.uint8) * 255)


def touches(box: Rectangle, size: tuple[int, int]) -> bool:
    """Say whether a part of the box lies in an image of this width and height."""
    x, y, width, height = box
    return x < size[0] and y < size[1] and x + width > 0 and y + height > 0


def inside(
    expected: Expected, size: tuple[int, int], region: Region, shape: tuple[int, ...]
) -> Floats:
    """Return each pixel's share inside, for a map that covers `region` of an image of `size`."""
    covered = np.zeros(shape)
    for x, y, width, height in expected.boxes:
        if not touches((x, y, width, height), size):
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


def measured_by(kind: MapKind) -> Literal["weight", "rank"]:
    return "rank" if kind == "rank" else "weight"


def share_outside(saliency: Floats, kind: MapKind, covered: Floats) -> float | None:
    """Return the map's share outside the region, or None for a map that points nowhere."""
    if measured_by(kind) == "rank":
        return _top_pixels_outside(saliency, covered) if np.ptp(saliency) else None
    return _weight_outside(saliency, covered) if saliency.any() else None


def of_record(facts: Provenance, read: stored_maps.Read) -> float | None:
    """Return the share of a stored map that lies outside its expected region.

    An older record counted only the positive values, so its share is measured again.
    """
    result, expected = facts.result, facts.checks.expected
    if result.outside_by or not expected or not result.image_size:
        return result.outside
    shown = stored_maps.pictured(read, facts)
    try:
        covered = inside(expected, result.image_size, result.region, shown.shape)
    except SaliqError:  # The record's mask is one that saliq refuses to read.
        return None
    return share_outside(shown, stored_maps.picture_kind(facts), covered)


def _weight_outside(saliency: Floats, covered: Floats) -> float:
    """Evidence against the target counts too, because the model looks there as well.

    It must not make up for evidence in favour that lies outside, so the larger share is taken.
    """
    weight, positive = np.abs(saliency), np.maximum(saliency, 0)
    share = np.average(1 - covered, weights=weight)
    if positive.sum() >= LEAST_POSITIVE * weight.sum():
        share = max(share, np.average(1 - covered, weights=positive))
    return float(share)


def _top_pixels_outside(saliency: Floats, covered: Floats) -> float:
    """No cut is larger than the region, or a small region could never hold it."""
    cuts = np.quantile(saliency, 1 - np.minimum(TOP_SHARES, covered.mean()), method="higher")
    return float(np.mean([1 - covered[saliency >= cut].mean() for cut in cuts]))


def _overlap(start: float, length: float, extent: float, pixels: int) -> Floats:
    """Return the share of each of a row of pixels that a stretch of it covers."""
    edges = np.arange(pixels + 1.0)
    return np.diff(edges.clip(start * pixels / extent, (start + length) * pixels / extent))


def _refuse(detail: str) -> SaliqError:
    return SaliqError(Cause.INVALID_REQUEST, f"expected: {detail}")
