"""From a detector's outputs to its candidates, with the boxes in pixels of the model's view."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from saliq.imaging.framing import bars
from saliq.models.detectors.candidates import Candidates
from saliq.models.detectors.decoders import DECODERS, LONE, Reply, unreadable
from saliq.models.interface import Outputs
from saliq.models.outputs import finite
from saliq.models.probing import refuse
from saliq_schemas.models import InputSpec
from saliq_schemas.tasks import Decoder

SLACK = 1e-3
"""Rounding may take a score this far beyond 0..1."""
TUPLE = {"0": "boxes", "1": "scores", "2": "labels"}


def decoder_for(outputs: Collection[str]) -> Decoder:
    """Return the one decoder that reads outputs of these names."""
    names = set(_plain_names(outputs))
    fitting = [name for name, layout in DECODERS.items() if set(layout.outputs) <= names]
    if len(fitting) == 1:
        return fitting[0]
    if not fitting:
        raise refuse(
            f"saliq knows no detector with the outputs {sorted(outputs)[:9]}. If one of them holds "
            "everything, give spec.output_name and spec.decoder. Otherwise wrap the model in a "
            "function that returns boxes, scores and labels."
        )
    raise refuse(
        "The detector's output does not show its layout, and a wrong guess gives wrong boxes. "
        f"Give spec.decoder: one of {', '.join(fitting)}."
    )


def candidates_in(
    outputs: Outputs, view: tuple[int, ...], spec: InputSpec, xp: Any = np
) -> Iterator[Candidates]:
    """Yield each image's candidate boxes. `view` is its height and width without letterbox bars."""
    assert spec.decoder
    layout, names = DECODERS[spec.decoder], _plain_names(outputs)
    if not set(layout.outputs) <= names.keys():
        wanted = "one array" if layout.outputs == (LONE,) else list(layout.outputs)
        raise unreadable(f"It has {sorted(outputs)[:9]}, and {spec.decoder} reads {wanted}.")
    read = [name for name in (*layout.outputs, *layout.optional) if name in names]
    (top, bottom), (left, right) = bars(view, spec)
    sides = np.tile(view[::-1], 2)
    scale = 1 if layout.in_pixels else sides + np.tile([left + right, top + bottom], 2)
    for parts in zip(*(_in_memory(outputs[names[name]], xp) for name in read), strict=True):
        reply = dict(zip(read, map(np.asarray, parts), strict=True))
        found = _checked(layout.read(_numbers(reply), spec.labels))
        boxes = found.boxes.astype(np.float64) * scale - np.tile([left, top], 2)
        yield replace(found, boxes=boxes)


def off_the_bars(found: Candidates, view: tuple[int, ...], spec: InputSpec) -> Candidates:
    """Clip the boxes so that none reaches onto a letterbox's bars.

    YOLO's frameworks do that after suppression. Other frameworks do not clip.
    """
    if spec.resize != "letterbox":
        return found
    return replace(found, boxes=found.boxes.clip(0, np.tile(view[::-1], 2)))


def _plain_names(outputs: Collection[str]) -> dict[str, str]:
    """Return each output's own name under the name by which decoders know it."""
    if len(outputs) == 1:
        return {LONE: next(iter(outputs))}
    if set(outputs) == TUPLE.keys():
        return {plain: name for name, plain in TUPLE.items()}
    return {name.removesuffix(":0"): name for name in outputs}  # TensorFlow's converters add that.


def _in_memory(output: Any, xp: Any) -> Any:
    if isinstance(output, list):
        return [_in_memory(each, xp) for each in output]
    array = np.asarray(output if xp is np else xp.asnumpy(output))
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _numbers(reply: Reply) -> Reply:
    for name, part in reply.items():
        if part.dtype.kind not in ("fiuU" if name == "labels" else "fiu"):
            raise unreadable("It holds something other than numbers.")
    return reply


def _checked(found: Candidates) -> Candidates:
    count, labels = len(finite(found.boxes)), found.labels
    if len(found.scores) != count or (labels is not None and len(labels) != count):
        raise unreadable("It does not have a score and a label for each box.")
    if count:
        low, high = finite(np.array([found.scores.min(), found.scores.max()]))
        if low < -SLACK or high > 1 + SLACK:
            raise unreadable("Its scores do not lie in 0..1. Check spec.decoder.")
    return found
