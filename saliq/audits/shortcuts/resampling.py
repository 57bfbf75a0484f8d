"""Moving, scaling and filling in images. Their last two axes are rows and columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from saliq.arrays import Floats, Pixels

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Placement:
    """Where a pattern lies in an image's square: its point p is at scale · p + offset."""

    scale: Floats
    offset: Floats

    def aligned(self, square: Pixels) -> Pixels:
        """Return the image as seen from the pattern. What lies beyond its edges is zero."""
        pixels = np.arange(square.shape[-1])
        sources = self.scale[:, None] * pixels + self.offset[:, None]
        distances = sources.astype(np.float32)[..., None] - pixels.astype(np.float32)
        down, across = np.maximum(1 - np.abs(distances), 0)  # This is linear interpolation.
        return np.asarray(down @ square @ across.T)

    def placed(self, pattern: Pixels) -> Pixels:
        """Return the pattern as it lies in the image."""
        return Placement(1 / self.scale, -self.offset / self.scale).aligned(pattern)


IN_PLACE = Placement(np.ones(2), np.zeros(2))


def resized(pixels: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Return channels × height × width at another height and width."""
    if pixels.shape[1:] == shape:
        return pixels
    size, bilinear = (shape[1], shape[0]), Image.Resampling.BILINEAR
    return np.array([Image.fromarray(channel).resize(size, bilinear) for channel in pixels])


def filled(pixels: Pixels, hole: Mask) -> Pixels:
    """Paint over a hole with the colours around it, which come from ever smaller copies."""
    if hole.all() or not hole.any():
        return pixels
    known = _halved((~hole).astype(np.float32))
    means = np.asarray(_halved(pixels * ~hole) / np.maximum(known, 1), np.float32)
    smaller = filled(means, known == 0)
    paint = smaller.repeat(2, axis=1).repeat(2, axis=2)[:, : len(hole), : hole.shape[1]]
    return np.where(hole, ndimage.uniform_filter(paint, (1, 3, 3)), pixels)


def _halved(values: Pixels) -> Pixels:
    """Return the sums of blocks of 2 × 2."""
    for axis in (-2, -1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], 2), axis)
    return values
