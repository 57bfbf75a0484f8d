"""Where a map's weight lies in the upright image, in the words that a person would use."""

from dataclasses import dataclass

import numpy as np

from saliq.arrays import Floats
from saliq_schemas.explanations import Region
from saliq_schemas.tasks import Rectangle

NINTHS = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the middle", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)
MIDDLE = NINTHS[1][1]
STEPS, REACH = 24, 12
"""The image is cut into this many steps a side, and a place is at most this many steps across."""
MOST, A_GOOD_PART = 2 / 3, 1 / 5
"""The places that are named hold this share of the weight together, and each one that share."""
EDGE, MARGIN = 3, 4
"""The edges are this many steps wide, and a wide middle leaves this many on each side."""


@dataclass(frozen=True)
class Frame:
    """The box of the upright image that a map covers, and the width and height of that image."""

    region: Region
    image_size: tuple[float, float]

    def centres(self, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """Return the image's y for each row of a map of this shape, and its x for each column."""
        rows, columns = ((np.arange(side) + 0.5) / side for side in shape)
        region = self.region
        return region.y + rows * region.height, region.x + columns * region.width

    def area(self, weight: Floats) -> float:
        """Return the share of the whole image on which there is any weight."""
        seen = self.region.width * self.region.height / np.prod(self.image_size)
        return float(np.mean(weight > 0) * seen)

    def share_in(self, weight: Floats, box: Rectangle) -> float:
        (ys, xs), (x, y, width, height) = self.centres(weight.shape), box
        inside = np.outer((y <= ys) & (ys <= y + height), (x <= xs) & (xs <= x + width))
        return float(weight[inside].sum() / weight.sum())

    def place_of_box(self, box: Rectangle) -> str:
        (x, y, width, height), (across, down) = box, self.image_size
        return ninth((y + height / 2) / down, (x + width / 2) / across)

    def place_of(self, weight: Floats) -> str | None:
        """Name the one or two places that hold most of the weight, or None if it is spread out."""
        steps = self._in_steps(weight / weight.sum())
        left, places = steps.copy(), dict[str, float]()
        for _ in range(2):
            place, share = _take_fullest(left)
            if share >= A_GOOD_PART:
                places[place] = places.get(place, 0) + share
        around = steps[MARGIN:-MARGIN, MARGIN:-MARGIN].sum() >= 1 - A_GOOD_PART
        if around and 0 < places.get(MIDDLE, 0) < MOST:
            return "in and around the middle"
        if sum(places.values()) >= MOST:
            return " and ".join(places)
        if steps[EDGE:-EDGE, EDGE:-EDGE].sum() <= A_GOOD_PART:
            return "along the edges"
        return None

    def _in_steps(self, weight: Floats) -> Floats:
        (ys, xs), (across, down) = self.centres(weight.shape), self.image_size
        rows, columns = (
            (STEPS * each).astype(int).clip(0, STEPS - 1) for each in (ys / down, xs / across)
        )
        cells = (rows[:, None] * STEPS + columns).ravel()
        return np.bincount(cells, weight.ravel(), STEPS**2).astype(float).reshape(STEPS, STEPS)


def _take_fullest(steps: Floats) -> tuple[str, float]:
    """Empty the window that holds the most weight. Return its centre's name, and what it held."""
    windows = np.lib.stride_tricks.sliding_window_view(steps, (REACH, REACH)).sum(axis=(2, 3))
    top, left = np.unravel_index(windows.argmax(), windows.shape)
    window = steps[top : top + REACH, left : left + REACH]
    held, middles = float(window.sum()), np.arange(REACH) + 0.5
    y, x = (middles @ window.sum(axis=axis) / (held or 1) for axis in (1, 0))
    window[:] = 0
    return ninth((top + y) / STEPS, (left + x) / STEPS), held


def ninth(down: float, across: float) -> str:
    """Name the ninth of an image that a point lies in, from its shares of the two sides."""
    row, column = (int(np.clip(3 * share, 0, 2)) for share in (down, across))
    return NINTHS[row][column]
