"""A segmenter's output: which axis has the classes, and what kind of numbers it holds."""

import re
from typing import Any

import numpy as np

from saliq.models.interface import Outputs
from saliq.models.output_kinds import AS_LABELS, AS_LOGIT, AS_LOGITS, AS_PROBABILITY, STATE_IT
from saliq.models.probing import only_output, refuse, task_spec
from saliq.models.returned import the_output
from saliq.perturbations.spaces import Array
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import FullSpec, InputSpec, Output
from saliq_schemas.tasks import Decoder

USUAL_NAMES = "logits", "out"
"""These are the names in transformers and in torchvision."""
BACKGROUND = re.compile(r"_*(background|bg|void|unlabell?ed)_*", re.IGNORECASE)
CLASS_0 = "Class 0 was taken for the background. State spec.labels to confirm or correct that."
SAMPLED = 32
"""The kind of numbers is judged on about this many cells a side."""


def complete(spec: InputSpec, outputs: Outputs) -> FullSpec:
    if spec.output == "values" or spec.decoder not in (None, "classes-first", "classes-last"):
        raise refuse(
            'For a segmenter, spec.output cannot be "values", and spec.decoder must be '
            '"classes-first" or "classes-last". Correct them, or leave them out.'
        )
    if spec.resize not in ("stretch", "center-crop") or spec.score_scale:
        raise refuse(
            'A segmenter takes no spec.score_scale, and its resize is "stretch" or "center-crop".'
        )
    grids = [name for name, each in outputs.items() if getattr(each, "ndim", 0) in (3, 4)]
    scoring = [name for name in grids if outputs[name].dtype.kind == "f"]
    if grids and not scoring:
        raise refuse(
            "The model returns each pixel's class, and its scores are needed. "
            "Export it without the final argmax."
        )
    name = only_output(outputs, scoring, "the classes' scores for each pixel", USUAL_NAMES)
    decoder = spec.decoder or _layout(outputs[name].shape, spec)
    scores = _classes_first(outputs[name], decoder)
    step = max(1, min(scores.shape[2:]) // SAMPLED)
    sample = scores[:, :, ::step, ::step].astype(np.float64)
    output, assumption = (spec.output, None) if spec.output else _kind(sample, name)
    if output.endswith("probabilities") and np.abs(sample - 0.5).max() > 0.501:
        raise refuse('The scores lie outside 0..1. If they are logits, give spec.output: "logits".')
    labels, channels = spec.labels, scores.shape[1]
    if channels == 1 and len(labels or []) == 1:
        labels = ["background", *(labels or [])]
    if channels == 1:  # Its two classes exclude each other.
        output = "logits" if output.endswith("logits") else "probabilities"
    assumptions = [assumption and f"{assumption} {STATE_IT}"]
    if not labels and channels > 1 and not output.startswith("multilabel"):
        assumptions.append(CLASS_0)
    found = {"output": output, "classes": max(2, channels), "decoder": decoder}
    labelled = spec.model_copy(update={"labels": labels})
    return task_spec(labelled, sample, name, " ".join(filter(None, assumptions)) or None, **found)


def _layout(shape: tuple[int, ...], spec: InputSpec) -> Decoder:
    """The two axes of the grid have the input's proportions, and the third has the classes."""
    if len(shape) == 3:
        shape = (shape[0], 1, *shape[1:])
    _, first, middle, last = shape
    readings: dict[Decoder, tuple[int, int, int]] = {
        "classes-first": (first, middle, last),
        "classes-last": (last, first, middle),
    }
    height, width = spec.size
    fitting = [
        decoder
        for decoder, (_, rows, columns) in readings.items()
        if min(rows, columns) > 1 and abs(rows * width - columns * height) < max(height, width)
    ]
    if len(fitting) > 1 and spec.labels:
        fitting = [decoder for decoder in fitting if readings[decoder][0] == len(spec.labels)]
    if len(fitting) != 1:
        raise refuse(
            f"The output's shape {list(shape[1:])} does not show which axis has the classes, for "
            f'an input of {height} × {width}. Give spec.decoder: "classes-first" or "classes-last".'
        )
    return fitting[0]


def _kind(sample: Array, name: str) -> tuple[Output, str | None]:
    single = sample.shape[1] == 1
    if sample.any() and not (sample % 1).any():
        raise refuse(
            "The model answers with whole numbers, which look like each pixel's class. "
            "Its scores are needed; if these are its scores, give spec.output."
        )
    if sample.min() < 0 or sample.max() > 1 or name == "logits":
        return "logits", None if name == "logits" else AS_LOGIT if single else AS_LOGITS
    if single:
        return "probabilities", AS_PROBABILITY
    if np.allclose(sample.sum(axis=1), 1, atol=0.02):
        return "probabilities", None
    return "multilabel-probabilities", AS_LABELS


def _classes_first(output: Array, decoder: Decoder | None) -> Array:
    if output.ndim == 3:
        return output[:, None]
    return output.swapaxes(2, 3).swapaxes(1, 2) if decoder == "classes-last" else output


def grid_of(outputs: Outputs, spec: FullSpec) -> Array:
    """Return the output as images × channels × rows × columns, without a copy."""
    output = the_output(outputs, spec)
    if getattr(output, "ndim", 0) in (3, 4):
        grid = _classes_first(output, spec.decoder)
        if max(2, grid.shape[1]) == spec.classes:
            return grid
    raise SaliqError(Cause.MODEL_FAILED, "The shape of the output changes with the image.")


def probabilities(grid: Array, spec: FullSpec, xp: Any) -> Array:
    """Return each class's probability in each cell. A single channel is class 1 of two."""
    scores = grid.astype(np.float32, copy=False)
    if spec.output == "logits" and grid.shape[1] > 1:
        scores = xp.exp(scores - xp.amax(scores, axis=1)[:, None])
        return scores / scores.sum(axis=1)[:, None]
    if spec.output.endswith("logits"):
        scores = 1 / (1 + xp.exp(xp.clip(-scores, None, 80)))
    return xp.hstack([1 - scores, scores]) if grid.shape[1] == 1 else scores


def background(spec: FullSpec) -> list[int]:
    """Return the classes that are never the default target."""
    if spec.labels:
        return [index for index, label in enumerate(spec.labels) if BACKGROUND.fullmatch(label)]
    return [] if spec.output.startswith("multilabel") else [0]
