"""A target whose number has a unit of its own, and no point at which the answer changes.

Methods need to know how large a change is. The yardstick is the span: how far the number moves when
the whole image is blanked. The answer counts as lost once the number has fallen by half of that.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from saliq.arrays import Floats, Pixels
from saliq.models.interface import Reader
from saliq.perturbations.references import REFERENCES
from saliq.targets.interface import Ask, Target
from saliq_schemas.plans import Reference

BLANKS: tuple[Reference, ...] = "black", "mean"
STRENGTH = 3
"""The original image has this strength. Once f has fallen by one span, it is −STRENGTH."""


def blank_outputs(ask: Ask, image: Pixels, read: Reader) -> Floats:
    return np.array([ask(name, REFERENCES[name](image), read) for name in BLANKS])


class Quantity(Target):
    """The model is asked for one number for each image, which is f."""

    @abstractmethod
    def anchors(self) -> Floats:
        """Return f for the original image, and then for each of `BLANKS`."""

    def scores(self, rows: Floats) -> Floats:
        strength = self.graded(rows[:, 0])
        return np.array([rows[:, 0], strength, strength])

    def original_scores(self) -> Floats:
        return self.scores(self.anchors()[:1, None])

    def graded(self, f: Floats) -> Floats:
        start, span = self._yardstick
        return STRENGTH * (1 + 2 * (f - start) / span)

    @cached_property
    def _yardstick(self) -> tuple[float, float]:
        start, *blanks = self.anchors()
        return start, np.abs(np.array(blanks) - start).max() or abs(start) or 1
