"""One segment for each cell of a grid, bent to follow the image's colours."""

from math import ceil

import numpy as np
from numpy.typing import NDArray

from saliq.arrays import Pixels

LONGEST_SIDE = 112
"""Larger images are segmented on a sample of their pixels."""
COLOUR_WEIGHT = 3.0
"""In one channel, the difference between black and white counts as a distance of this many cells.
"""
STEPS = 4


def segment(image: Pixels, grid: tuple[int, int], *, bend: bool) -> NDArray[np.intp]:
    """Return each pixel's segment (height × width), by k-means on place and colour, as in SLIC.

    Segment k starts as cell k, so a gate and a service mean the same one by it.
    """
    step = ceil(max(image.shape[1:]) / LONGEST_SIDE) if bend else 1
    view = image[:, ::step, ::step]
    centres = ((np.arange(n) + 0.5) * k / n for n, k in zip(view.shape[1:], grid, strict=True))
    rows, columns = np.meshgrid(*centres, indexing="ij")
    labels = (rows.astype(np.intp) * grid[1] + columns.astype(np.intp)).ravel()
    points = np.vstack([[rows, columns], COLOUR_WEIGHT * view]).reshape(-1, labels.size)
    parts = np.array_split(np.column_stack([points.T, np.ones(labels.size)]), 32)
    for _ in range(STEPS if bend else 0):
        sizes = np.bincount(labels)
        (living,) = sizes.nonzero()
        means = np.transpose([np.bincount(labels, axis)[living] / sizes[living] for axis in points])
        # The nearest mean m has the largest p·m − ‖m‖²/2. SciPy's vq is slow to import.
        planes = np.column_stack([means, -np.sum(means**2, axis=1) / 2]).T
        labels = living[np.concatenate([(part @ planes).argmax(axis=1) for part in parts])]
    down, across = (np.arange(n) // step for n in image.shape[1:])
    return np.asarray(labels.reshape(rows.shape)[np.ix_(down, across)])
