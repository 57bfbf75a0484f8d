"""What a masked pixel is replaced with."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from schemas.plans import Reference
from workers.methods.interface import Pixels


def mean_colour(image: Pixels) -> Pixels:
    colour = image.mean(axis=(1, 2), keepdims=True, dtype=np.float64)
    return np.broadcast_to(colour.astype(np.float32), image.shape)


def blur(image: Pixels) -> Pixels:
    """A Gaussian blur whose σ is 10 pixels at 224 × 224, and grows with the image."""
    sigma = 10 * np.sqrt(image[0].size) / 224
    return ndimage.gaussian_filter(image, (0, sigma, sigma))


def noise(image: Pixels) -> Pixels:
    """Uniform noise: the same field every time."""
    return np.random.default_rng(0).random(image.shape, dtype=np.float32)


REFERENCES: dict[Reference, Callable[[Pixels], Pixels]] = {
    "mean": mean_colour,
    "noise": noise,
    "blur": blur,
}
