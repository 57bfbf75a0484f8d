"""The first guesses at a cue: square patches of single images, which others may share."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from saliq.audits.shortcuts.cues import FEWEST_IMAGES
from saliq.audits.shortcuts.images import MAP_SIDE, Explained
from saliq.audits.shortcuts.textures import Pattern, Textures, squeeze_of

CELLS = 8
"""A patch is two cells wide, in a grid of this many a side."""
UNDER_PEAKS = 32
IN_SHARED_PLACES = 4


@dataclass(frozen=True)
class Seed:
    number: int
    """It was cut from this image."""
    pattern: Pattern


def seeds(own: Textures, others: Textures) -> list[Seed]:
    found = _under_peaks(own) + _in_shared_places(own, others)
    return [seed for seed in found if seed.pattern.texture.any()]


def peak_of(image: Explained) -> tuple[float, tuple[float, float]]:
    """Return the height of a map's peak at the scale of a patch, and its place in cells."""
    held = ndimage.gaussian_filter(image.map, MAP_SIDE / CELLS / 2, mode="constant")
    row, column = (np.array(np.unravel_index(held.argmax(), held.shape)) + 0.5) * CELLS / MAP_SIDE
    return float(held.max()), (row, column)


def _under_peaks(own: Textures) -> list[Seed]:
    """Return the patches that the sharpest maps point to. They find cues that move."""
    peaks = [peak_of(image) for image in own.images]
    sharpest = sorted(range(len(peaks)), key=lambda number: -peaks[number][0])
    return [_cut(own, number, peaks[number][1]) for number in sharpest[:UNDER_PEAKS]]


def _in_shared_places(own: Textures, others: Textures) -> list[Seed]:
    """Return the patches that most resemble the same place in a few more images.

    They find fixed cues that no single map points to, because those are faint or spread out.
    """
    textures = own.textures - others.textures.mean(axis=0)
    count, channels, side, _ = textures.shape
    cells = textures.reshape(count, channels, CELLS, side // CELLS, CELLS, side // CELLS)
    cells = cells.transpose(2, 4, 0, 1, 3, 5).reshape(CELLS, CELLS, count, -1)
    alike = cells @ cells.swapaxes(2, 3) * ~np.eye(count, dtype=bool)
    alike = alike[:-1] + alike[1:]
    alike = alike[:, :-1] + alike[:, 1:]  # This is rows × columns of patches × pairs of images.
    shared = np.sort(alike)[..., 1 - FEWEST_IMAGES]
    found = []
    for _ in range(IN_SHARED_PLACES):
        row, column, number = map(int, np.unravel_index(shared.argmax(), shared.shape))
        found.append(_cut(own, number, (row + 1, column + 1)))
        shared[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = -np.inf
    return found


def _cut(own: Textures, number: int, centre: tuple[float, float]) -> Seed:
    texture = own.textures[number]
    cell = texture.shape[-1] // CELLS
    top, left = (round(cell * float(np.clip(at - 1, 0, CELLS - 2))) for at in centre)
    window = np.s_[:, top : top + 2 * cell, left : left + 2 * cell]
    patch = np.zeros_like(texture)
    patch[window] = texture[window]
    return Seed(number, Pattern(patch, squeeze_of(own.images[number])))
