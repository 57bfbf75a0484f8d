"""What a masked pixel is replaced with."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import ndimage

from saliq.arrays import Pixels
from saliq_schemas.plans import Reference


def mean_colour(image: Pixels) -> Pixels:
    colour = image.mean(axis=(1, 2), keepdims=True, dtype=np.float64)
    return np.broadcast_to(colour.astype(np.float32), image.shape)


def blur(image: Pixels, at_224: float = 10) -> Pixels:
    """Blur with a Gaussian whose σ is `at_224` pixels at 224 × 224, and grows with the image."""
    sigma = at_224 * np.sqrt(image[0].size) / 224
    down, across = (_blurring(side, sigma) for side in image.shape[1:])
    return down.T @ image @ across


@lru_cache(maxsize=8)
def _blurring(side: int, sigma: float) -> Pixels:
    """Return the filter as a matrix, which is five times as quick to apply."""
    return ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), sigma)


def noise(image: Pixels) -> Pixels:
    """Return uniform noise, which is the same field every time."""
    return np.random.default_rng(0).random(image.shape, dtype=np.float32)


REFERENCES: dict[Reference, Callable[[Pixels], Pixels]] = {
    "mean": mean_colour,
    "noise": noise,
    "blur": blur,
    "black": np.zeros_like,
}

NOISE_PIXELS = 16


def reference_for(name: Reference, image: Pixels, cells: int) -> Pixels:
    """A cell of few pixels would print the noise's own pattern into the map, so it gets grey."""
    too_fine = name == "noise" and image[0].size < NOISE_PIXELS * cells
    return np.full_like(image, 0.5) if too_fine else REFERENCES[name](image)
