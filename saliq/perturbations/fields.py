"""Smooth random fields."""

from math import prod, sqrt
from typing import Any

import numpy as np

from saliq.arrays import Floats
from saliq.perturbations import designs
from saliq.perturbations.upsampling import tents


def smooth_fields(
    rng: np.random.Generator,
    grid: tuple[int, ...],
    lattice: tuple[int, ...],
    count: int,
    dtype: Any = float,
) -> Floats:
    """Return random signs on a coarse lattice, shifted at random and interpolated onto the grid."""
    places = (
        ((np.arange(cells) + 0.5) * knots / cells + rng.random((count, 1))).astype(dtype)
        for cells, knots in zip(grid, lattice, strict=True)
    )
    down, across = (tents(each, knots + 2) for each, knots in zip(places, lattice, strict=True))
    signs = designs.signs(rng, (count, down.shape[1], across.shape[1])).astype(dtype)
    return np.asarray(down.transpose(0, 2, 1) @ (signs @ across))


def lattice(grid: tuple[int, ...], side: float) -> tuple[int, ...]:
    """Return a lattice of about side² knots, shaped like the grid."""
    return tuple(max(1, round(side * cells / sqrt(prod(grid)))) for cells in grid)


def between(ends: tuple[float, float], stage: float) -> float:
    """Return a setting that changes geometrically over a search, at a stage from 0 to 1."""
    return float(ends[0] * (ends[1] / ends[0]) ** stage)
