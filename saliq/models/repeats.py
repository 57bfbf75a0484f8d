"""Whether a model gives the same image the same scores. Every method relies on that."""

import numpy as np
from scipy.special import expit

from saliq.arrays import Floats
from saliq.models.outputs import gives_probabilities
from saliq.models.resolution import reading_of
from saliq_schemas.models import FullSpec

ROUNDING = 0.05
"""Inside a model, float16 or TF32 can change log-odds this much, unseen in its scores' type."""
LARGE_LOGIT = 16
HARMLESS = 0.1
"""A drift does not harm the map if it is under this share of the altered images' spread."""

RANDOM = (
    "The model's scores do not repeat: it answers the same image differently each time. "
    "Switch off whatever is random in it, such as dropout or augmentation (in PyTorch, call "
    "model.eval() before you export or serve it), and have one version of it answer."
)


def alike(first: Floats, second: Floats, spec: FullSpec, spread: float = 0) -> bool:
    """Say whether two sets of log-odds differ by no more than rounding would explain."""
    reading = reading_of(spec)
    precision = 2.0**-reading.bits
    allowed = max(ROUNDING + 4 * LARGE_LOGIT * precision, HARMLESS * spread)
    if not gives_probabilities(spec):
        return bool(np.abs(first - second).max() <= allowed + 3 * reading.step)
    one_step = np.abs(expit(first) - expit(second)) <= 1.5 * max(reading.step, precision)
    return bool(np.all(one_step | (np.abs(first - second) <= allowed)))
