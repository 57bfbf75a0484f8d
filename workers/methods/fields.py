"""Smooth random fields."""

import numpy as np

from workers.methods.interface import Floats
from workers.methods.upsampling import tents


def smooth_fields(
    rng: np.random.Generator, grid: tuple[int, ...], lattice: tuple[int, ...], count: int
) -> Floats:
    """Random signs on a coarse lattice, shifted at random and interpolated onto the grid."""
    down, across = (
        tents((np.arange(cells) + 0.5) * knots / cells + rng.random((count, 1)), knots + 2)
        for cells, knots in zip(grid, lattice, strict=True)
    )
    signs = rng.choice([-1.0, 1.0], (count, down.shape[2], across.shape[2]))
    return np.asarray(down @ signs @ across.transpose(0, 2, 1))


def lattice(grid: tuple[int, ...], side: float) -> tuple[int, ...]:
    """About side² knots, shaped like the grid."""
    return tuple(max(1, round(side * cells / np.sqrt(np.prod(grid)))) for cells in grid)


def between(ends: tuple[float, float], stage: float) -> float:
    """A setting that changes geometrically over a search, at a stage from 0 to 1."""
    return float(ends[0] * (ends[1] / ends[0]) ** stage)
