"""The map of an explanation that is still running."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

import numpy as np
from PIL import Image

from saliq.arrays import Floats
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import MapKind, Region

SIDE = 56
"""A preview has at most this many cells a side."""
PAUSE_SECONDS = 0.1
MOST_TIME = 0.1
"""Making and showing previews takes no more than this share of the time."""


@dataclass(frozen=True)
class Preview:
    """A coarse map from the model calls made so far, without smoothing or error bars.

    Attributes
    ----------
    map : array of shape (rows, columns)
        It has at most 56 values a side, and covers `region`.
    kind : str
        What the values mean, as a result's ``picture_kind`` says it.
    region : Region
        The box of the full-size image that the map covers, in its pixels.
    image_size : (width, height)
        The size of that image, turned the right way up.
    model_calls : int
        The map rests on this many calls.
    """

    map: Floats
    kind: MapKind
    region: Region
    image_size: tuple[int, int]
    model_calls: int


Viewer = Callable[[Callable[[], Preview]], object]
"""It is offered a function that makes the latest preview, and calls that if it wants one."""


def require_function(preview: object) -> None:
    if preview is not None and not callable(preview):
        raise SaliqError(Cause.INVALID_REQUEST, "preview: give a function that takes each preview.")


def coarse(values: Floats) -> Floats:
    """Average a map down to `SIDE` cells a side at most, and round it to keep its JSON short."""
    grid = Image.fromarray(values.astype(np.float32))
    grid.thumbnail((SIDE, SIDE), Image.Resampling.BOX, reducing_gap=None)
    cells = np.asarray(grid, float)
    return cells.round(3 - int(np.log10(np.abs(cells).max() or 1) // 1))


def throttled(viewer: Viewer) -> Viewer:
    """Pass on the first offer, and then those that come after a pause."""
    due = monotonic()

    def offer(make: Callable[[], Preview]) -> None:
        nonlocal due
        if (start := monotonic()) >= due:
            viewer(make)
            due = start + max(PAUSE_SECONDS, (monotonic() - start) / MOST_TIME)

    return offer
