"""From a model's output to each class's log-odds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.errors import Cause, SaliqError
from schemas.models import Output
from workers.methods.interface import Floats

TINY = float(np.finfo(np.float32).tiny)
BELOW_ONE = 2.0**-25
"""A float32 probability that reads 1 is at most this far from it."""


def as_scores(output: NDArray[Any], images: int) -> Floats:
    """The output as images × classes, if it is that and finite."""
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


def log_odds(
    scores: Floats, kind: Output, decimals: int | None = None, classes: list[int] | None = None
) -> Floats:
    """log(p / (1 − p)), in the columns that `chosen` gives. A single score is class 1 of two."""
    if kind.endswith("probabilities"):
        if scores.min() < -1e-3 or scores.max() > 1 + 1e-3:
            raise SaliqError(
                Cause.MODEL_FAILED,
                f"spec.output is {kind!r}, but the model returned values outside 0..1.",
            )
        if kind != "probabilities" or scores.shape[1] == 1 or decimals is not None:
            # A rounded 0 stands for anything up to half a step: take the middle of that.
            floor = TINY if decimals is None else 10.0**-decimals / 4
            ratio = np.maximum(scores, floor) / np.maximum(1 - scores, max(floor, BELOW_ONE))
            return log_odds(np.log(ratio), "multilabel-logits", None, classes)
    if scores.shape[1] == 1:
        return chosen(np.hstack([-scores, scores]), classes)
    if kind == "multilabel-logits":
        return chosen(scores, classes)
    logits = np.log(np.maximum(scores, TINY)) if kind == "probabilities" else scores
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
    """Every column; or those of `classes`, and then the largest that is not the first one's."""
    if classes is None:
        return values
    rivals = values.copy()
    rivals[:, classes[0]] = -np.inf
    return np.column_stack([values[:, classes], rivals.max(axis=1)])


def infer_output(scores: Floats, last_operator: str | None = None) -> Output:
    """The kind of output, from the graph's last operator and the scores of varied test images."""
    if last_operator in ("Gemm", "MatMul", "Conv", "LogSoftmax"):
        return "logits"
    if scores.min() < 0 or scores.max() > 1:
        return "logits"
    sum_to_one = np.allclose(scores.sum(axis=1), 1, atol=0.02) and last_operator != "Sigmoid"
    if sum_to_one or scores.shape[1] == 1:
        return "probabilities"
    return "multilabel-probabilities"
