"""From a model's output to each class's log-odds."""

from collections.abc import Sequence
from math import prod
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from saliq.arrays import Floats
from saliq.models.interface import Part, Wanted
from saliq.models.resolution import reading_of
from saliq.perturbations.spaces import Array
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
    return finite(_rows(output, images).astype(np.float64))


def _rows(output: Array, images: int) -> Array:
    if output.shape[:1] != (images,) or not is_rows(output):
        raise SaliqError(
            Cause.MODEL_FAILED,
            f"For {images} image(s) the model returned shape {list(output.shape)}. "
            "A classifier is needed: one row of class scores for each image."
            + task_by_shape(output.shape),
        )
    return output.reshape(images, -1)


def is_rows(output: Array) -> bool:
    """Say whether an output has one row of numbers for each image, and no other long axis."""
    if isinstance(output, list):
        return False
    return sum(n > 1 for n in output.shape[1:]) <= 1 and 0 not in output.shape


def as_rows(output: Array) -> Array:
    """Return such an output as images × numbers."""
    if not is_rows(output):
        raise SaliqError(Cause.MODEL_FAILED, "The shape of the output changes with the image.")
    return output.reshape(len(output), -1)


def state_task(*tasks: str) -> str:
    return "give spec.task: " + " or ".join(f'"{task}"' for task in tasks)


def task_by_shape(shape: Sequence[int | None]) -> str:
    """Return a sentence on the task whose output has this shape, with a space before it."""
    if sum(n != 1 for n in shape[1:]) < 2:
        return ""
    tasks = ["segmentation"] if len(shape) > 3 else ["detection", "embedding", "segmentation"]
    return f" If it is another kind of model, {state_task(*tasks)}."


def finite(scores: Floats) -> Floats:
    if not np.isfinite(scores).all():
        raise SaliqError(
            Cause.MODEL_FAILED,
            "The model returned NaN or infinity. Check its weights and spec.preprocess.",
        )
    return scores


def batch_rows(output: Array, images: int) -> Array:
    """Return one call's output as images × classes, where it lies.

    A `squeeze()` may have taken a lone image's batch axis.
    """
    squeezed = images == 1 and output.shape[:1] != (1,)
    return _rows(output[None] if squeezed else output, images)


def batch_scores(output: NDArray[Any], images: int) -> Floats:
    """Return one call's output as images × classes in main memory, checked by `as_scores`."""
    return as_scores(batch_rows(output, images), images)


def require_width(scores: Array, spec: FullSpec) -> None:
    if max(2, scores.shape[1]) != spec.classes:
        raise SaliqError(Cause.MODEL_FAILED, WIDTH_CHANGES)


def gives_probabilities(spec: FullSpec) -> bool:
    """Say whether the numbers that saliq reads are probabilities, and not logits."""
    return spec.output.endswith("probabilities") and not reading_of(spec).logits_from


def read_scores(scores: Floats, spec: FullSpec, wanted: Wanted = None) -> Floats:
    """Return the log-odds for the scores of a classifier with this spec."""
    classes = cast(list[int] | None, wanted)
    if gives_probabilities(spec):
        return log_odds(scores / (spec.score_scale or 1), spec.output, reading_of(spec), classes)
    return log_odds(scores, _logit_kind(spec), classes=classes)


def read_parts(scores: Array, spec: FullSpec, parts: list[Part], xp: Any) -> list[Floats]:
    """Return the wanted log-odds for each part of a shared batch, whose scores are on `xp`.

    Logits on a GPU are reduced there, and the few numbers that are wanted come back in one copy.
    """
    scores = scores[: parts[-1][0].stop].astype(np.float64, copy=False)
    if xp is np or gives_probabilities(spec):
        here = finite(scores if xp is np else xp.asnumpy(scores))
        return [read_scores(here[rows], spec, classes) for rows, classes in parts]
    odds = _from_logits(scores, _logit_kind(spec), None, xp)
    return fetched(*packed([chosen(odds[rows], classes, xp) for rows, classes in parts], xp), xp)


def packed(arrays: list[Array], xp: Any) -> tuple[Array, list[tuple[int, ...]]]:
    """Return a copy of the arrays as one row of float64, where they lie, and their shapes."""
    flat = xp.hstack([each.reshape(-1).astype(np.float64, copy=False) for each in arrays])
    return flat, [each.shape for each in arrays]


def fetched(flat: Array, shapes: list[tuple[int, ...]], xp: Any) -> list[Floats]:
    """Bring what `packed` made into main memory, as the arrays that it was made from."""
    here = finite(flat if xp is np else xp.asnumpy(flat))
    pieces = np.split(here, np.cumsum([prod(shape) for shape in shapes[:-1]], dtype=int))
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


def _logit_kind(spec: FullSpec) -> Output:
    return "multilabel-logits" if spec.output.startswith("multilabel") else "logits"


def floors(reading: Reading) -> tuple[float, float]:
    """Return the smallest values that p and 1 − p may take, so that the log-odds stay finite.

    A probability that was rounded to 0 may be anything up to half a rounding step. So it counts as
    the middle of that range, and the same holds at 1.
    """
    # A few float16 scores may pass for bfloat16, so both get float16's floor.
    smallest = HALF_TINY if reading.bits < 24 else TINY
    return max(smallest, reading.step / 4), max(2.0 ** -(reading.bits + 1), reading.step / 4)


def log_odds(
    scores: Floats, kind: Output, reading: Reading = FLOAT32, classes: list[int] | None = None
) -> Floats:
    """Return log(p / (1 − p)) in the columns of `chosen`. A single score is class 1 of two."""
    if kind.endswith("logits"):
        return np.asarray(_from_logits(scores, kind, classes))
    if scores.min() < -1e-3 or scores.max() > 1 + max(1e-3, reading.step):
        raise SaliqError(
            Cause.MODEL_FAILED,
            "The model's scores are read as probabilities, but it returned values outside 0..1. "
            'If they are logits, give spec.output: "logits". If they are percentages, give '
            "spec.score_scale: 100.",
        )
    zero, one = floors(reading)
    if kind == "probabilities" and scores.shape[1] > 1 and not reading.step:
        odds = log_odds(np.log(np.maximum(scores, TINY)), "logits", classes=classes)
        return odds if zero == TINY else odds.clip(np.log(zero), -np.log(zero))
    ratio = np.maximum(scores, zero) / np.maximum(1 - scores, one)
    return log_odds(np.log(ratio), "multilabel-logits", classes=classes)


def _from_logits(logits: Array, kind: Output, classes: list[int] | None, xp: Any = np) -> Array:
    if logits.shape[1] == 1:
        return chosen(xp.hstack([-logits, logits]), classes, xp)
    if kind == "multilabel-logits":
        return chosen(logits, classes, xp)
    # 1 − p loses the top class's odds to rounding, so they come from the other classes alone.
    top = xp.arange(logits.shape[1]) == xp.argmax(logits, axis=1)[:, None]
    first, others = xp.amax(logits, axis=1)[:, None], xp.where(top, -np.inf, logits)
    second = xp.amax(others, axis=1)[:, None]
    others -= second
    rest = xp.exp(others, out=others).sum(axis=1)[:, None]
    own = chosen(logits, classes, xp)
    beside = (rest - xp.exp(xp.clip(own - second, None, 0))) * xp.exp(second - first)
    return xp.where(own == first, first - second - xp.log(rest), own - first - xp.log1p(beside))


def chosen(values: Array, wanted: Wanted, xp: Any = np) -> Array:
    """Return the wanted classes' columns, and then the highest score among the first one's rivals.

    If no classes are named, return every column.
    """
    classes = cast(list[int] | None, wanted)
    if classes is None:
        return values
    rivals = xp.copy(values)
    rivals[:, classes[0]] = -np.inf
    return xp.column_stack([*(values[:, each] for each in classes), xp.amax(rivals, axis=1)])
