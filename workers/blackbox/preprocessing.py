"""From pixels in 0..1 to the tensor that a model takes."""

from typing import Any

import numpy as np

from schemas.errors import Cause, SaliqError
from schemas.models import InputSpec, Normalisation, Preset
from workers.methods.interface import Pixels
from workers.methods.spaces import Array, Space

PRESETS: dict[Preset, Normalisation] = {
    "imagenet": Normalisation(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]),
    "unit": Normalisation(mean=[0], std=[1]),
    "signed": Normalisation(mean=[0.5], std=[0.5]),
    "raw": Normalisation(mean=[0], std=[1 / 255]),
    "caffe": Normalisation(
        mean=[123.68 / 255, 116.779 / 255, 103.939 / 255], std=[1 / 255], bgr=True
    ),
}


def space_of(spec: InputSpec, xp: Any = np) -> Space:
    rule = PRESETS[spec.preprocess] if isinstance(spec.preprocess, str) else spec.preprocess
    if not {len(rule.mean), len(rule.std)} <= {1, spec.channels}:
        raise SaliqError(
            Cause.INVALID_MODEL,
            f"spec.preprocess does not fit a model with {spec.channels} channel(s).",
        )
    if spec.dtype == "uint8" and spec.preprocess != "raw":
        raise SaliqError(
            Cause.INVALID_MODEL, 'The model takes uint8, so spec.preprocess must be "raw".'
        )
    mean, scale = (
        np.array(each, np.float32)[:, None, None] for each in (rule.mean, 1 / np.array(rule.std))
    )
    return Space(xp, mean, scale, rule.bgr)


def as_input(images: Array, spec: InputSpec, xp: Any = np) -> Array:
    """Images in the model's space, in its type and layout. `images` may be overwritten."""
    if spec.dtype == "uint8":
        xp.clip(xp.rint(images, out=images), 0, 255, out=images)
    if spec.layout != "nhwc":
        return (images[:, 0] if spec.layout == "nhw" else images).astype(spec.dtype, copy=False)
    tensor = xp.empty((len(images), *spec.size, spec.channels), spec.dtype)
    for channel in range(spec.channels):  # Twice as quick as a transposed copy.
        tensor[..., channel] = images[:, channel]
    return tensor


def pixels_of(tensor: Any, spec: InputSpec) -> Pixels:
    """The image for which the model's input would be these nested lists."""
    plane, channels = spec.size, (spec.channels,)
    shape = {"nchw": channels + plane, "nhwc": plane + channels, "nhw": plane}[spec.layout]
    try:
        values = np.array(tensor, np.float32)
    except (ValueError, TypeError, OverflowError):
        values = np.empty(0, np.float32)
    if values.shape != shape:
        raise SaliqError(
            Cause.INVALID_IMAGE, f"a file in base64 is needed, or numbers of shape {list(shape)}."
        )
    values = values.transpose(2, 0, 1) if spec.layout == "nhwc" else values.reshape(-1, *plane)
    pixels = space_of(spec).pixels(values)
    if not np.abs(pixels - 0.5).max() < 0.52:
        raise SaliqError(
            Cause.INVALID_IMAGE, "these values are not an image under the model's spec.preprocess."
        )
    return pixels.clip(0, 1)
