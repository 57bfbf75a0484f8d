"""Completing a spec from how a model answers test images."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from saliq.arrays import Floats, Pixels
from saliq.models.interface import Outputs
from saliq.models.output_kinds import Kind
from saliq.models.outputs import finite, is_rows, read_scores
from saliq.models.resolution import bits_of, step_of
from saliq.perturbations.spaces import Array
from saliq.perturbations.upsampling import upsample
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import FullSpec, InputSpec, Reading

PROBES = [(2, 0, 0.2), (2, 0.8, 1), (2, 0, 1), (4, 0, 1), (16, 0, 1), (128, 0, 1)]
"""For each test image, these are its random colours a side, and their lowest and highest value."""
SMALL_PROBES = 256, 320


def refuse(detail: str) -> SaliqError:
    return SaliqError(Cause.INVALID_MODEL, detail)


def probe_images(spec: InputSpec) -> Pixels:
    """Return a dark image, a light one, and random colour fields from coarse to fine."""
    rng = np.random.default_rng(0)
    fields = (rng.uniform(low, high, (spec.channels, n, n)) for n, low, high in PROBES)
    return np.stack([upsample(f, probe_size(spec), smooth=True) for f in fields], dtype=np.float32)


def probe_size(spec: InputSpec) -> tuple[int, int]:
    """A model that takes images of any size is tried on small ones."""
    return min(spec.size, SMALL_PROBES, key=prod) if spec.resize == "shorter-side" else spec.size


def reading_for(
    scores: Floats, spec: InputSpec, kind: Kind, logits_from: str | None = None
) -> Reading:
    """Work out the resolution of the test images' scores, whatever their source."""
    step, bits = step_of(scores), bits_of(scores)
    if kind.output.endswith("probabilities") and not logits_from:
        step /= kind.score_scale or 1
        if step == 1:  # They are all 0 or 1, which shows nothing of the values between.
            step, bits = 0, 24
        if bits < 24 and step < 2.0**-9:  # Those are a float's own steps, which shrink near 0.
            step = 0
    if spec.decimals is not None:
        step = max(step, 10.0**-spec.decimals / (kind.score_scale or 1))
    return Reading(logits_from=logits_from, step=step, bits=bits, assumption=kind.assumption)


def full_spec(
    spec: InputSpec, scores: Floats, kind: Kind, logits_from: str | None = None
) -> FullSpec:
    """Add the classes and how to read them. With `logits_from`, `scores` are that tensor's."""
    labels, classes = spec.labels, max(2, scores.shape[1])
    if labels and len(labels) == 1 and scores.shape[1] == 1:
        labels = [f"not {labels[0]}", labels[0]]
    if labels is not None and len(labels) != classes:
        raise refuse(f"spec.labels has {len(labels)} entries, for {classes} classes.")
    found = {
        "output": kind.output,
        "score_scale": kind.score_scale,
        "classes": classes,
        "labels": labels,
        "reading": reading_for(scores, spec, kind, logits_from),
    }
    full = FullSpec(**dict(spec) | found)
    read_scores(scores, full)  # It refuses probabilities that are out of range.
    return full


def task_spec(
    spec: InputSpec, sample: Array, name: str | None, assumption: str | None = None, **found: Any
) -> FullSpec:
    """Add what another task found, which includes `output` and `classes`.

    `sample` has some of the test images' numbers. `name` is the one output that the task reads.
    """
    if spec.labels is not None and len(spec.labels) != found["classes"]:
        raise refuse(f"spec.labels has {len(spec.labels)} entries, for {found['classes']} outputs.")
    bits = bits_of(finite(np.asarray(sample, np.float64)))
    found |= {"output_name": name or None, "reading": Reading(bits=bits, assumption=assumption)}
    return FullSpec(**dict(spec) | found)


def only_output(
    outputs: Outputs, fitting: Sequence[str], holds: str, usual: Sequence[str] = ()
) -> str:
    """Return the name of the one output that can be meant. Of several, a `usual` name decides."""
    names = [name for name in usual if name in fitting][:1] or fitting
    if len(names) == 1:
        return names[0]

    def listed(name: str) -> str:
        ragged = isinstance(outputs[name], list)
        shape = "a list" if ragged else " × ".join(["images", *map(str, outputs[name].shape[1:])])
        return f"{name[:100]} ({shape})" if name else shape

    found = f"The model returns {', '.join(map(listed, list(outputs)[:8]))}"
    if names:
        raise refuse(f"{found}. Give spec.output_name: the one that holds {holds}.")
    raise refuse(f"{found}, where {holds} is needed. Check spec.task.")


def row_outputs(outputs: Outputs) -> list[str]:
    """Name the outputs that have a row of numbers for each image."""
    return [name for name, each in outputs.items() if is_rows(each) and each.dtype.kind in "fiu"]
