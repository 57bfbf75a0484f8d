"""From a grid of cells to pixels."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_array

Float = TypeVar("Float", np.float32, np.float64)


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


def enlarge_each(
    cells: NDArray[np.float32], size: tuple[int, int]
) -> Iterator[NDArray[np.float32]]:
    """A smooth `upsample` of n × rows × columns, one at a time, which takes half as long."""
    down = _sparse_weights(cells.shape[1], size[0])
    return (down @ rows for rows in cells @ _weights(cells.shape[2], size[1], True, 0, "float32"))


@lru_cache(maxsize=64)
def _sparse_weights(cells: int, pixels: int) -> Any:
    return csr_array(_weights(cells, pixels, True, 0, "float32").T)


@lru_cache(maxsize=64)
def _weights(cells: int, pixels: int, smooth: bool, blur: float, dtype: str) -> NDArray[Any]:
    """Cells × pixels; each column sums to 1."""
    centres = (np.arange(pixels) + 0.5) * cells / pixels
    positions = np.clip(centres - 0.5, 0, cells - 1) if smooth else np.floor(centres)
    weights = gaussian_filter(tents(positions, cells).T, (0, blur * pixels / cells))
    return np.ascontiguousarray(weights, dtype)


def tents(positions: NDArray[np.float64], knots: int) -> NDArray[np.float64]:
    """The weights (… × knots) that interpolate linearly at positions between the knots 0, 1, …."""
    return np.asarray(np.maximum(0, 1 - np.abs(positions[..., None] - np.arange(knots))))
