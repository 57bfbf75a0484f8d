"""From a model's output to each class's log-odds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from saliq.arrays import Floats
from saliq.models.resolution import reading_of
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import FullSpec, Output, Reading

TINY = float(np.finfo(np.float32).tiny)
BELOW_ONE = 2.0**-25
"""A float32 probability that reads 1 is at most this far from it."""
HALF_TINY = 2.0**-25
"""A float16 probability that reads 0 is at most this large."""
FLOAT32 = Reading()
WIDTH_CHANGES = "The number of scores changes with the image. A classifier is needed."


def as_scores(output: NDArray[Any], images: int) -> Floats:
    """Return the output as images × classes, or refuse it if it is not that or not finite."""
    wide_axes = sum(n > 1 for n in output.shape[1:])
    if output.shape[:1] != (images,) or wide_axes > 1 or not output.size:
        raise SaliqError(
            Cause.MODEL_FAILED,
            f"For {images} image(s) the model returned shape {list(output.shape)}. "
            "A classifier is needed: one row of class scores for each image.",
        )
    scores = output.reshape(images, -1).astype(np.float64)
    if not np.isfinite(scores).all():
        raise SaliqError(
            Cause.MODEL_FAILED,
            "The model returned NaN or infinity. Check its weights and spec.preprocess.",
        )
    return scores


def batch_scores(output: NDArray[Any], images: int) -> Floats:
    """Do as `as_scores` for one call, in which a `squeeze()` may take a lone image's batch axis."""
    squeezed = images == 1 and output.shape[:1] != (1,)
    return as_scores(output[None] if squeezed else output, images)


def gives_probabilities(spec: FullSpec) -> bool:
    """Say whether the numbers that saliq reads are probabilities, and not logits."""
    return spec.output.endswith("probabilities") and not reading_of(spec).logits_from


def read_scores(scores: Floats, spec: FullSpec, classes: list[int] | None = None) -> Floats:
    """Return the log-odds for the scores of a model with this spec."""
    if gives_probabilities(spec):
        return log_odds(scores / (spec.score_scale or 1), spec.output, reading_of(spec), classes)
    kind: Output = "multilabel-logits" if spec.output.startswith("multilabel") else "logits"
    return log_odds(scores, kind, classes=classes)


def floors(reading: Reading) -> tuple[float, float]:
    """Return what p counts as where a probability reads 0, and 1 − p where it reads 1.

    A rounded 0 stands for anything up to half a step, so it gets the middle of that.
    """
    # A few float16 scores may pass for bfloat16, so both get float16's floor.
    smallest = HALF_TINY if reading.bits < 24 else TINY
    return max(smallest, reading.step / 4), max(2.0 ** -(reading.bits + 1), reading.step / 4)


def log_odds(
    scores: Floats, kind: Output, reading: Reading = FLOAT32, classes: list[int] | None = None
) -> Floats:
    """Return log(p / (1 − p)) in the columns of `chosen`. A single score is class 1 of two."""
    if kind.endswith("logits"):
        return _from_logits(scores, kind, classes)
    if scores.min() < -1e-3 or scores.max() > 1 + max(1e-3, reading.step):
        raise SaliqError(
            Cause.MODEL_FAILED,
            "The model's scores are read as probabilities, but it returned values outside 0..1. "
            'If they are logits, give spec.output: "logits". If they are percentages, give '
            "spec.score_scale: 100.",
        )
    zero, one = floors(reading)
    if kind == "probabilities" and scores.shape[1] > 1 and not reading.step:
        odds = _from_logits(np.log(np.maximum(scores, TINY)), "logits", classes)
        return odds if zero == TINY else odds.clip(np.log(zero), -np.log(zero))
    ratio = np.maximum(scores, zero) / np.maximum(1 - scores, one)
    return _from_logits(np.log(ratio), "multilabel-logits", classes)


def _from_logits(logits: Floats, kind: Output, classes: list[int] | None) -> Floats:
    if logits.shape[1] == 1:
        return chosen(np.hstack([-logits, logits]), classes)
    if kind == "multilabel-logits":
        return chosen(logits, classes)
    # 1 − p loses the top class's odds to rounding, so they come from the other classes alone.
    top = np.arange(len(logits)), logits.argmax(axis=1)
    first, others = logits[top][:, None], logits.copy()
    others[top] = -np.inf
    second = others.max(axis=1, keepdims=True)
    others -= second
    rest = np.exp(others, out=others).sum(axis=1, keepdims=True)
    own = chosen(logits, classes)
    beside = (rest - np.exp(np.minimum(own - second, 0))) * np.exp(second - first)
    odds = np.where(own == first, first - second - np.log(rest), own - first - np.log1p(beside))
    return np.asarray(odds)


def chosen(values: Floats, classes: list[int] | None) -> Floats:
    """Return every column, or else those of `classes` and then the first one's largest rival."""
    if classes is None:
        return values
    rivals = values.copy()
    rivals[:, classes[0]] = -np.inf
    return np.column_stack([values[:, classes], rivals.max(axis=1)])
