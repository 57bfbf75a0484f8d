"""From pixels in 0..1 to the tensor that a model takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.errors import Cause, SaliqError
from schemas.models import InputSpec, Preset
from workers.methods.interface import Pixels

PRESETS: dict[Preset, tuple[list[float], list[float]]] = {
    "imagenet": ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    "unit": ([0], [1]),
    "signed": ([0.5], [0.5]),
    "raw": ([0], [1 / 255]),
    "caffe": ([123.68 / 255, 116.779 / 255, 103.939 / 255], [1 / 255]),
}


class Preprocessor:
    def __init__(self, spec: InputSpec) -> None:
        rule = spec.preprocess
        mean, std = PRESETS[rule] if isinstance(rule, str) else (rule.mean, rule.std)
        if not {len(mean), len(std)} <= {1, spec.channels}:
            raise SaliqError(
                Cause.INVALID_MODEL,
                f"spec.preprocess does not fit a model with {spec.channels} channel(s).",
            )
        if spec.dtype == "uint8" and rule != "raw":
            raise SaliqError(
                Cause.INVALID_MODEL, 'The model takes uint8, so spec.preprocess must be "raw".'
            )
        self._spec = spec
        self._mean = np.array(mean, np.float32)[:, None, None]
        self._scale = (1 / np.array(std)).astype(np.float32)[:, None, None]

    def __call__(self, images: Pixels) -> NDArray[Any]:
        """The model's input. `images` is overwritten."""
        for image in images:  # One image at a time stays in the processor's cache.
            image -= self._mean
            image *= self._scale
        if self._spec.dtype == "uint8":
            np.rint(images, out=images).clip(0, 255, out=images)
        if self._spec.preprocess == "caffe":
            images = images[:, ::-1]
        if self._spec.layout == "nhwc":
            images = images.transpose(0, 2, 3, 1)
        return np.ascontiguousarray(images, self._spec.dtype)
