"""From a grid of cells to pixels."""

from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Float = TypeVar("Float", np.float32, np.float64)


def upsample(cells: NDArray[Float], size: tuple[int, int], *, smooth: bool) -> NDArray[Float]:
    """Enlarge the last two axes: bilinear between the cells' centres if `smooth`, else blocks."""
    down, across = (
        _weights(n, pixels, smooth, cells.dtype.name)
        for n, pixels in zip(cells.shape[-2:], size, strict=True)
    )
    enlarged: NDArray[Float] = down.T @ (cells @ across)
    return enlarged


@lru_cache(maxsize=64)
def _weights(cells: int, pixels: int, smooth: bool, dtype: str) -> NDArray[Any]:
    """Cells × pixels; each column sums to 1."""
    centres = (np.arange(pixels) + 0.5) * cells / pixels
    positions = np.clip(centres - 0.5, 0, cells - 1) if smooth else np.floor(centres)
    return np.ascontiguousarray(tents(positions, cells).T, dtype)


def tents(positions: NDArray[np.float64], knots: int) -> NDArray[np.float64]:
    """The weights (… × knots) that interpolate linearly at positions between the knots 0, 1, …."""
    return np.asarray(np.maximum(0, 1 - np.abs(positions[..., None] - np.arange(knots))))
