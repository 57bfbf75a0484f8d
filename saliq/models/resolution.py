"""Finding out from the test images how coarsely a model rounds its scores."""

import numpy as np

from saliq.arrays import Floats
from saliq_schemas.models import FullSpec, Reading

FLOAT32_ERROR = 3e-7
"""A few roundings to float32 may add this relative error to a score."""
BYTE_STEPS = 1 / 255, 1 / 256
"""These are the usual steps of a probability that is held in eight bits."""
FINEST_STEP = 1e-6
FEWEST_LEVELS = 5
"""Fewer different scores than this may be evenly spaced by chance."""


def reading_of(spec: FullSpec) -> Reading:
    """Return the spec's reading. A spec of saliq 0.1.0 has none, and knows only the decimals."""
    return spec.reading or Reading(step=0 if spec.decimals is None else 10.0**-spec.decimals)


def decimals_of(scores: Floats) -> int | None:
    """Return the places to which the scores are rounded, if they are."""
    return next((n for n in range(1, 7) if _multiples(scores, 10.0**-n)), None)


def step_of(scores: Floats) -> float:
    """Return the spacing of rounded or quantised scores. It is 0 for floating-point ones."""
    steps = [1, *BYTE_STEPS, *(10.0**-n for n in range(1, 7))]
    levels = np.unique(scores)
    if len(levels) >= FEWEST_LEVELS:
        # A quantiser may have any scale. Its step divides the smallest gap between two scores.
        gap, span = np.diff(levels).min(), np.ptp(levels)
        steps += [span / round(span * parts / gap) for parts in range(1, 9)]
    steps = [step for step in steps if step >= FINEST_STEP]
    return float(max((step for step in steps if _multiples(scores, step)), default=0))


def bits_of(scores: Floats) -> int:
    """Return the scores' significant bits: 8 for bfloat16, 11 for float16, and otherwise 24."""
    singles = scores.astype(np.float32)
    for bits in (8, 11):
        if not (singles.view(np.uint32) % 2 ** (24 - bits)).any():
            return bits
    return 24


def _multiples(scores: Floats, step: float) -> bool:
    """Say whether the scores are multiples of a step that is too wide to fit them by chance."""
    levels = np.unique(scores[scores != 0])
    slack = FLOAT32_ERROR * np.abs(levels)
    chance = np.prod(np.minimum(1, 2 * slack / step))
    return bool(chance < 1e-4 and np.all(np.abs(levels - step * np.rint(levels / step)) <= slack))
