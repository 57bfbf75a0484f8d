"""Whether an adaptive search has learnt anything: how well it foresaw each round's scores."""

import numpy as np

from saliq.arrays import Floats
from saliq.methods.interface import FLAT_NOTE, Aggregate

STANDARD_ERRORS = 3


class Foresight:
    """A running tally of how well a search's expectations matched its scores."""

    def __init__(self) -> None:
        self._agreement = 0.0
        self._rounds = self._pairs = 0
        self._moved = False

    def add(self, expected: Floats, y: Floats) -> None:
        self._agreement += float(expected @ y / (np.linalg.norm(expected) * np.linalg.norm(y) or 1))
        self._rounds += 1
        self._pairs += len(y)
        self._moved |= bool(y.any())

    def aggregate(self, statistic: Floats, remaining: float | None = None) -> Aggregate:
        """Return an aggregate whose residual variance is the share of y's that was not foreseen."""
        correlation = max(0, self._agreement / self._rounds)
        unforeseen = 1 - correlation**2 if self._moved else 0.0
        return Aggregate(statistic[None], self._pairs, np.array([unforeseen]), remaining=remaining)


def notes(aggregate: Aggregate) -> list[str]:
    unforeseen = aggregate.residual_variance[0]
    if not unforeseen and not aggregate.statistic.any():
        return [FLAT_NOTE]
    if (1 - unforeseen) * aggregate.count < STANDARD_ERRORS**2:
        return ["The search predicted fresh scores no better than noise would: raise the budget."]
    return []
