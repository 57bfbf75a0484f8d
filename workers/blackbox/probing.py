"""Completing a spec from what a model declares and from how it answers test images."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from schemas.errors import Cause, SaliqError
from schemas.models import Dtype, FullSpec, InputSpec, ModelSpec, Preset
from workers.blackbox.outputs import infer_output, log_odds
from workers.methods.interface import Floats, Pixels
from workers.methods.upsampling import upsample

PROBES = [(2, 0, 0.2), (2, 0.8, 1), (2, 0, 1), (4, 0, 1), (16, 0, 1), (128, 0, 1)]
"""The cells a side, and the darkest and lightest value, of each test image."""


def refuse(detail: str) -> SaliqError:
    return SaliqError(Cause.INVALID_MODEL, detail)


def input_spec(spec: ModelSpec, shape: Sequence[int | None], dtype: str) -> InputSpec:
    """The spec, with what the input's shape (None where it is free) and type add to it."""
    plain = len(shape) == 3 and shape[0] != 3 and (all(shape[1:]) or spec.layout == "nhw")
    if plain and spec.layout in (None, "nhw") and spec.channels != 3 and shape[2] != 3:
        one_channel = spec.model_copy(update={"layout": "nchw"})
        whole = input_spec(one_channel, [shape[0], 1, *shape[1:]], dtype)
        return whole.model_copy(update={"layout": "nhw"})
    if len(shape) != 4 or spec.layout == "nhw" or dtype not in get_args(Dtype):
        raise refuse(
            f"The model's input is {dtype} of shape {list(shape)}. An image classifier is needed: "
            f"batch × channels × height × width, or channels last, in {', '.join(get_args(Dtype))}."
        )
    fitting = [name for name, axis in (("nchw", 1), ("nhwc", 3)) if shape[axis] in (1, 3)]
    layout = spec.layout or (fitting[0] if len(fitting) == 1 else None)
    if layout is None:
        raise refuse(
            f"The input's shape {list(shape)} does not show one axis of 1 or 3 channels. "
            'Give spec.layout: "nchw" or "nhwc".'
        )
    channels, *size = shape[1:] if layout == "nchw" else (shape[3], *shape[1:3])
    stated = [spec.channels, *(spec.size or (None, None))]
    if channels not in (None, 1, 3) or any(
        a and b and a != b for a, b in zip(stated, (channels, *size), strict=True)
    ):
        raise refuse(
            f"The input's shape {list(shape)} does not fit the spec's layout, size and channels."
        )
    if not spec.size and not all(size):
        raise refuse("The model does not state its input size. Give spec.size: [height, width].")
    if not spec.preprocess and dtype != "uint8":
        raise refuse(
            "How the model's input is normalised cannot be read from it, and a wrong guess gives a "
            f"wrong map. Give spec.preprocess: one of {', '.join(get_args(Preset))}, "
            'or {"mean": [...], "std": [...]}.'
        )
    found: dict[str, Any] = {
        "preprocess": spec.preprocess or "raw",
        "size": spec.size or size,
        "channels": channels or spec.channels or 3,
        "layout": layout,
        "dtype": dtype,
        "fixed_batch": shape[0] or spec.fixed_batch,
    }
    return InputSpec(**dict(spec) | found)


def full_spec(spec: InputSpec, scores: Floats, last_operator: str | None = None) -> FullSpec:
    """Add the classes and the kind of output, from the scores of the probe images."""
    output = spec.output or infer_output(scores, last_operator)
    classes = log_odds(scores, output).shape[1]
    labels = spec.labels
    if labels and len(labels) == scores.shape[1] == 1:
        labels = [f"not {labels[0]}", labels[0]]
    if labels is not None and len(labels) != classes:
        raise refuse(f"spec.labels has {len(labels)} entries, for {classes} classes.")
    return FullSpec(**dict(spec) | {"output": output, "classes": classes, "labels": labels})


def probe_images(spec: InputSpec) -> Pixels:
    """Dark, light, and random colour fields from coarse to fine."""
    rng = np.random.default_rng(0)
    fields = (rng.uniform(low, high, (spec.channels, n, n)) for n, low, high in PROBES)
    return np.stack([upsample(f, spec.size, smooth=True) for f in fields], dtype=np.float32)
