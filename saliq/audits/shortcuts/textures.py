"""Images in the form in which they are compared, and the search for a pattern in them.

An image is stretched to a square, and reduced to its texture: its fine detail, at unit contrast.
A watermark then looks much the same on a bright sky and on a dark coat, however faint it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from saliq.arrays import Floats, Pixels
from saliq.audits.shortcuts.images import Explained
from saliq.audits.shortcuts.resampling import Mask, Placement, resized

OPPONENT_COLOURS = np.array([[1 / 3, 1 / 3, 1 / 3], [0.7, -0.7, 0], [0.4, 0.4, -0.8]], np.float32)
"""These are brightness, red against green, and yellow against blue."""
DETAIL = 0.6, 1.6
"""Detail is the difference between two Gaussian blurs with these σ, in pixels."""
NOISE = 0.006
"""Detail below this level, such as JPEG's blocks in a sky, is not raised to unit contrast."""
SHAPE_STEP = 0.08
"""Images whose aspect ratios differ by less than this share are searched as if they had one."""


def blurred(values: Pixels, sigma: float) -> Pixels:
    return np.asarray(ndimage.gaussian_filter(values, sigma, axes=(-2, -1), truncate=3))


def texture(pixels: Pixels) -> Pixels:
    if len(pixels) == 3:
        pixels = np.tensordot(OPPONENT_COLOURS, pixels, 1)
    detail = blurred(pixels, DETAIL[0]) - blurred(pixels, DETAIL[1])
    return np.asarray(detail / np.sqrt(blurred(np.sum(detail**2, axis=0), 1) + NOISE**2))


def squeeze_of(image: Explained) -> Floats:
    """Return how far the stretch to a square has squeezed the image, down and across."""
    steps = round(np.log(image.region.width / image.region.height) / SHAPE_STEP)
    return np.asarray(np.exp(-SHAPE_STEP * np.array([max(-steps, 0), max(steps, 0)])))


@dataclass(frozen=True)
class Pattern:
    """A piece of texture, in the square of the image in which it was first seen."""

    texture: Pixels
    """It is zero outside the piece."""
    squeeze: Floats

    @property
    def centre(self) -> Floats:
        covered = np.argwhere(self.texture.any(axis=0))
        return np.asarray((covered.min(axis=0) + covered.max(axis=0)) / 2)


@dataclass(frozen=True)
class Textures:
    """Some images, ready to be searched. Each array has an entry for each image."""

    images: Sequence[Explained]
    squares: Pixels
    textures: Pixels
    spectra: dict[tuple[float, ...], tuple[list[int], NDArray[np.complex64]]]
    """For each squeeze, these are the images that have it, and their textures' transforms."""

    @classmethod
    def load(cls, images: Sequence[Explained], side: int) -> Self:
        squares = np.array([resized(image.pixels(), (side, side)) for image in images])
        return cls.of(images, squares, np.array([texture(square) for square in squares]))

    @classmethod
    def of(cls, images: Sequence[Explained], squares: Pixels, textures: Pixels) -> Self:
        groups: dict[tuple[float, ...], list[int]] = {}
        for number, image in enumerate(images):
            groups.setdefault(tuple(squeeze_of(image)), []).append(number)
        spectra = {key: (group, fft.rfft2(textures[group])) for key, group in groups.items()}
        return cls(images, squares, textures, spectra)

    def without(self, erased: Mask) -> Self:
        """Return the images with no texture in some places. Each image has its own mask."""
        return self.of(self.images, self.squares, self.textures * ~erased[:, None])

    def in_place(self, pattern: Pattern) -> Floats:
        """Return each image's correlation with the pattern, where the pattern lies."""
        unit = pattern.texture.ravel() / np.linalg.norm(pattern.texture)
        return np.asarray(self.textures.reshape(len(self.images), -1) @ unit, float)

    def anywhere(self, pattern: Pattern, sizes: Sequence[float]) -> tuple[Floats, list[Placement]]:
        """Return each image's highest correlation at any place and size, and where that is."""
        side, centre = self.textures.shape[-1], pattern.centre
        best = np.full(len(self.images), -np.inf)
        scales, centres = np.ones((2, len(best), 2))
        for squeeze, (group, spectra) in self.spectra.items():
            for size in sizes:
                scale = size * np.array(squeeze) / pattern.squeeze
                centred = Placement(scale, side // 2 - scale * centre).placed(pattern.texture)
                kernel = fft.rfft2(centred / (np.linalg.norm(centred) or 1)).conj()
                product = sum(spectra[:, channel] * each for channel, each in enumerate(kernel))
                by_shift = fft.irfft2(np.asarray(product), (side, side)).reshape(len(group), -1)
                shifts, scores = by_shift.argmax(axis=1), by_shift.max(axis=1)
                better = scores > best[group]
                improved = np.array(group)[better]
                best[improved], scales[improved] = scores[better], scale
                centres[improved] = np.column_stack(np.divmod(shifts[better], side)) + side // 2
        offsets = centres % side - scales * centre
        return best, [Placement(*each) for each in zip(scales, offsets, strict=True)]
