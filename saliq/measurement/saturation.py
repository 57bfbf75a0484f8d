"""Refusing a map whose scores the model has rounded to 0 or 1 too often."""

import numpy as np

from saliq.arrays import Floats
from saliq.methods.interface import Aggregate
from saliq.models.outputs import floors, gives_probabilities
from saliq.models.resolution import reading_of
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import Plan

MOST_SATURATED = 0.5
"""Up to this share of the calls, a map from 8-bit probabilities still follows the exact one."""
NOTED = 0.01


def share_of(log_odds: Floats, plan: Plan, spec: FullSpec) -> float:
    """Return the share of the calls in which the target's probability was rounded to 0 or 1.

    Its log-odds are then only a bound. If the probability itself is explained, the share is 0,
    because that is still known to within a rounding step.
    """
    if not gives_probabilities(spec) or plan.options.score != "log-odds":
        return 0.0
    limits = -np.log(floors(reading_of(spec)))
    at_limit = np.isclose(np.abs(log_odds)[:, None], limits, rtol=0, atol=1e-6)
    return float(at_limit.any(axis=1).mean())


def check(share: float, aggregate: Aggregate, spec: FullSpec) -> list[str]:
    """Judge that share of all of a method's calls, and return notes for the result."""
    reading = reading_of(spec)
    if gives_probabilities(spec) and reading.step and not aggregate.statistic.any():
        raise SaliqError(
            Cause.MODEL_FAILED,
            f"The target's score never moved, at the steps of {reading.step:.2g} in which the "
            "model returns it. It needs to return finer scores or logits, or the perturbation "
            "needs to be larger.",
        )
    if spec.classifies and gives_probabilities(spec) and not (share or aggregate.statistic.any()):
        return ["If the target's probability rounds to 0 or 1, have the model return logits."]
    found = f"In {share:.0%} of the calls the model rounded the target's probability to 0 or 1"
    if share > MOST_SATURATED:
        raise SaliqError(
            Cause.MODEL_FAILED,
            f"{found}, so its log-odds are unknown there. Have the model return logits or finer "
            'probabilities, or give options.score: "probability".',
        )
    return [f"{found}, where its log-odds are only a bound."] if share >= NOTED else []
