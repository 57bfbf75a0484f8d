"""How to feed a model, from the shape and the type that it declares for its input."""

from collections.abc import Sequence
from math import prod
from typing import Any, get_args

from saliq.models.probing import refuse
from saliq_schemas.models import Dtype, InputSpec, ModelSpec, Preset

Shape = Sequence[int | None]
"""None stands for a free dimension."""


def input_spec(spec: ModelSpec, shape: Shape, dtype: str) -> InputSpec:
    """Return the spec, with what the input's shape and type add to it."""
    if spec.task != "detection" and (spec.follows_image or spec.threshold is not None):
        raise refuse(
            'Only a detector takes spec.threshold, or a spec.resize of "letterbox" or '
            '"shorter-side". If this model is one, give spec.task: "detection".'
        )
    if spec.follows_image and (spec.crop < 1 or len(shape) <= 2):
        raise refuse(f"spec.resize: {spec.resize} takes neither a crop nor a flat input.")
    if spec.classifies and (spec.output == "values" or spec.decoder):
        raise refuse(
            'A classifier takes neither spec.decoder nor a spec.output of "values". '
            "If this is another kind of model, give spec.task."
        )
    if not 1 <= len(shape) <= 4 or dtype not in get_args(Dtype):
        raise refuse(
            f"The model's input is {dtype} of shape {list(shape)}. An image classifier is needed: "
            f"batch × channels × height × width, or channels last, in {', '.join(get_args(Dtype))}."
        )
    if len(shape) <= 2:
        found = _flat(spec, shape)
    elif len(shape) == 4:
        found = _image(spec, shape)
    elif _one_channel(spec, shape):
        with_axis = spec.model_copy(update={"layout": "nchw"})
        found = _image(with_axis, [shape[0], 1, *shape[1:]]) | {"layout": "nhw"}
    else:
        found = _image(spec, [1, *shape]) | {"batch_axis": False}
    if spec.batch_axis is False or len(shape) == 1:
        found |= {"batch_axis": False, "fixed_batch": 1}
    if not spec.preprocess and dtype != "uint8":
        raise refuse(
            "How the model's input is normalised cannot be read from it, and a wrong guess gives a "
            f"wrong map. Give spec.preprocess: one of {', '.join(get_args(Preset))}, "
            'or {"mean": [...], "std": [...]}.'
        )
    if dtype == "int8" and not spec.quantization:
        raise refuse(
            "The model takes int8, and does not say which values its integers stand for. "
            'Give spec.quantization: {"scale": ..., "zero_point": ...}.'
        )
    found |= {"preprocess": spec.preprocess or "raw", "dtype": dtype}
    return InputSpec(**dict(spec) | found)


def _one_channel(spec: ModelSpec, shape: Shape) -> bool:
    """Say whether three axes are batch × height × width, and not one image with its channels."""
    if spec.layout:
        return spec.layout == "nhw"
    channels_last = shape[2] == 3 or (shape[2] == 1 and (shape[0] or 0) > 1)
    return all(shape[1:]) and spec.channels != 3 and shape[0] != 3 and not channels_last


def _image(spec: ModelSpec, shape: Shape) -> dict[str, Any]:
    """Return the fields that an input of four axes settles."""
    fitting = [name for name, axis in (("nchw", 1), ("nhwc", 3)) if shape[axis] in (1, 3)]
    layout = spec.layout or (fitting[0] if len(fitting) == 1 else None)
    if layout not in ("nchw", "nhwc"):
        raise refuse(
            f"The input's shape {list(shape)} does not show one axis of 1 or 3 channels. "
            'Give spec.layout: "nchw" or "nhwc".'
        )
    channels, *size = shape[1:] if layout == "nchw" else (shape[3], *shape[1:3])
    stated = [spec.channels, *(spec.size or (None, None))]
    declared = [channels, *size]
    conflict = any(a and b and a != b for a, b in zip(stated, declared, strict=True))
    if channels not in (None, 1, 3) or conflict:
        raise refuse(
            f"The input's shape {list(shape)} does not fit the spec's layout, size and channels."
        )
    if any(size) and (spec.resize == "shorter-side" or spec.size_step):
        raise refuse(
            f"The input's size is fixed at {size}, and the model's own preprocessing gives each "
            'image another. Give spec.resize: "stretch" or "letterbox", without spec.size_step.'
        )
    if not spec.size and not all(size):
        raise refuse("The model does not state its input size. Give spec.size: [height, width].")
    return {
        "size": spec.size or size,
        "channels": channels or spec.channels or 3,
        "layout": layout,
        "fixed_batch": shape[0] or spec.fixed_batch,
    }


def _flat(spec: ModelSpec, shape: Shape) -> dict[str, Any]:
    """Return the fields for an input that has each image as one row of numbers."""
    length = shape[-1]
    pixels = prod(spec.size) if spec.size else 0
    channels = spec.channels or (length // pixels if length and pixels else None)
    if not pixels or channels not in (1, 3) or length not in (None, channels * pixels):
        raise refuse(
            f"The model's input has the shape {list(shape)}. An image classifier is needed. "
            "If it takes each image as one row of numbers, give the spec.size and spec.channels "
            "whose product is the row's length."
        )
    if channels == 3 and spec.layout not in ("nchw", "nhwc"):
        raise refuse(
            "The model takes each image as one row of numbers, which does not show their order. "
            'Give spec.layout: "nchw" for one channel after another, or "nhwc" for pixel by pixel.'
        )
    return {
        "flat": True,
        "channels": channels,
        "layout": spec.layout or "nchw",
        "fixed_batch": shape[0] or spec.fixed_batch,
    }
