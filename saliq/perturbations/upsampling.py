"""From a grid of cells to pixels."""

from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from saliq.perturbations.spaces import Array

Float = TypeVar("Float", np.float32, np.float64)
BAND = 16


def upsample(
    cells: NDArray[Float], size: tuple[int, int], *, smooth: bool, blur: float = 0
) -> NDArray[Float]:
    """Enlarge the last two axes: bilinear between the cells' centres if `smooth`, else blocks.

    `blur` is the σ, in cells, of a Gaussian that follows.
    """
    down, across = (
        _weights(n, pixels, smooth, blur, cells.dtype.name)
        for n, pixels in zip(cells.shape[-2:], size, strict=True)
    )
    enlarged: NDArray[Float] = down.T @ (cells @ across)
    return enlarged


def enlarge(
    cells: Array, size: tuple[int, int], xp: Any, *, smooth: bool = True, blur: float = 0
) -> Array:
    """Do as `upsample` for n × rows × columns in float32, on any device and in half the time.

    A band of pixels depends on only a few rows of cells, so it is multiplied with those alone.
    """
    if cells.shape[1:] == size and not blur:
        return cells
    rows, down, across = _bands(cells.shape[1:], size, smooth, blur, xp)
    bands = down @ xp.take(cells @ across, rows, axis=1)
    return bands.reshape(len(cells), -1, size[1])[:, : size[0]]


@lru_cache(maxsize=64)
def _bands(
    grid: tuple[int, int], size: tuple[int, int], smooth: bool, blur: float, xp: Any
) -> tuple[Array, ...]:
    """Return each band's rows of cells, their weights in the band, and the weights across."""
    down, across = (
        _weights(*axis, smooth, blur, "float32") for axis in zip(grid, size, strict=True)
    )
    height = BAND if size[0] > 4 * BAND else size[0]
    bands = np.pad(down.T, [(0, -size[0] % height), (0, 0)]).reshape(-1, height, grid[0])
    used = np.count_nonzero(bands, axis=1) > 0
    first = used.argmax(axis=1)
    count = (grid[0] - used[:, ::-1].argmax(axis=1) - first).max()
    rows = np.minimum(first, grid[0] - count)[:, None] + np.arange(count)
    weights = np.take_along_axis(bands, rows[:, None, :], axis=2)
    return tuple(xp.asarray(np.ascontiguousarray(each)) for each in (rows, weights, across))


@lru_cache(maxsize=64)
def _weights(cells: int, pixels: int, smooth: bool, blur: float, dtype: str) -> NDArray[Any]:
    """Return the weights, cells × pixels. Each column sums to 1."""
    centres = (np.arange(pixels) + 0.5) * cells / pixels
    positions = np.clip(centres - 0.5, 0, cells - 1) if smooth else np.floor(centres)
    weights = gaussian_filter(tents(positions, cells), (0, blur * pixels / cells))
    return np.ascontiguousarray(weights, dtype)


def tents(positions: NDArray[Any], knots: int) -> NDArray[Any]:
    """Return weights (… × knots × positions) for linear interpolation between knots 0, 1, …."""
    weights = positions[..., None, :] - np.arange(knots, dtype=positions.dtype)[:, None]
    np.subtract(1, np.abs(weights, out=weights), out=weights)
    return np.asarray(np.maximum(weights, 0, out=weights))
