"""Deciding which images show a pattern, by how well it fits images that presumably do not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saliq.arrays import Floats
from saliq.audits.shortcuts.resampling import IN_PLACE, Placement
from saliq.audits.shortcuts.textures import Pattern, Textures

SAME_SIZE = (1.0,)
ANY_SIZE = tuple(1.09**step for step in range(-4, 5))
CLEAR = 4.5
"""A match is this many standard deviations better than is usual for other classes' images."""
LEAST_DEVIATION = 0.5
"""Chance gives correlations at least this spread, even where the other images are blank."""


@dataclass(frozen=True)
class Matches:
    """How well a pattern fits each of some images, and where."""

    scores: Floats
    clarity: Floats
    """These are the scores in standard deviations above chance."""
    placements: list[Placement]


class Matcher:
    """A pattern, with the scores that it gets by chance.

    A fit at one given place is much rarer than a fit anywhere, so each has its own level of chance.
    That is why a faint cue can be found if it keeps its place.
    """

    def __init__(self, pattern: Pattern, others: Textures, sizes: Sequence[float]) -> None:
        self.pattern, self._sizes = pattern, sizes
        self._chance_in_place = _usual(others.in_place(pattern))
        self._chance_anywhere = _usual(others.anywhere(pattern, sizes)[0])

    def __call__(self, images: Textures, unearned: Floats | float = 0) -> Matches:
        """An image that went into the pattern fits its own part of it, which is `unearned`."""
        here = images.in_place(self.pattern) - unearned
        there, placements = images.anywhere(self.pattern, self._sizes)
        there -= unearned
        clear_here = (here - self._chance_in_place[0]) / self._chance_in_place[1]
        clear_there = (there - self._chance_anywhere[0]) / self._chance_anywhere[1]
        moved = (clear_there > np.minimum(clear_here, CLEAR)) & (there > 1.1 * here)
        return Matches(
            np.where(moved, there, here),
            np.where(moved, clear_there, clear_here),
            [each if far else IN_PLACE for each, far in zip(placements, moved, strict=True)],
        )


def _usual(scores: Floats) -> tuple[float, float]:
    """Return a median and a standard deviation that hold even if some images do show the cue."""
    median = float(np.median(scores))
    return median, max(1.48 * float(np.median(np.abs(scores - median))), LEAST_DEVIATION)
