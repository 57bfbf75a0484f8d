"""A Python function as a black box."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from saliq import blas
from saliq.measurement import repeats
from saliq.measurement.sources import Source, direct
from saliq.methods.interface import Floats
from saliq.models.batching import in_batches, suitable_batch
from saliq.models.input_shapes import input_spec
from saliq.models.output_kinds import kind_of
from saliq.models.outputs import as_scores, read_scores
from saliq.models.preprocessing import as_input, as_sent, space_of
from saliq.models.probing import full_spec, probe_images, refuse
from saliq.perturbations.spaces import Array
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import FullSpec, InputSpec, ModelSpec

Function = Callable[[Any], Any]
"""Takes a batch of images, and returns a row of scores for each."""

IN_PROCESS = (
    "saliq called a function in the signer's own process. What it ran is the signer's claim."
)
BATCH_AT_224 = 16


class CallableBox:
    """Calls the function in the user's own thread, which may hold its device and its modes."""

    concurrency = 0
    device: str | None = None

    def __init__(self, function: Function, spec: InputSpec) -> None:
        """Try the function on test images, to complete the spec."""
        self._function, self.space = function, space_of(spec)
        self.batch_size = spec.fixed_batch or spec.max_batch or suitable_batch(spec, BATCH_AT_224)
        self.calls = 0
        self.spec = self._discover(spec)

    def __call__(self, images: Array, classes: list[int] | None = None) -> Floats:
        scores = self._scores(images, self.spec)
        if max(2, scores.shape[1]) != self.spec.classes:
            raise SaliqError(
                Cause.MODEL_FAILED,
                "The number of scores changes with the image. A classifier is needed.",
            )
        return read_scores(scores, self.spec, classes)

    def _scores(self, images: Array, spec: InputSpec) -> Floats:
        def infer(batch: Array) -> Floats:
            self.calls += len(batch)
            with blas.as_the_user_set_it():
                return scores_from(self._function(as_sent(batch, spec)), len(batch))

        size, tensor = spec.fixed_batch or self.batch_size, as_input(images, spec)
        return np.concatenate(in_batches(infer, tensor, size, pad=bool(spec.fixed_batch)))

    def _discover(self, spec: InputSpec) -> FullSpec:
        """The first test image is also scored alone, since its batch must not matter."""
        probes = probe_images(spec)
        scores = self._scores(self.space.place(probes), spec)
        full = full_spec(spec, scores, kind_of(scores, spec))

        def first_alone() -> Floats:
            return read_scores(self._scores(self.space.place(probes[:1]), spec), full)

        alone = first_alone()
        if not repeats.alike(alone, read_scores(scores[:1], full), full):
            if not repeats.alike(alone, first_alone(), full):
                raise refuse(repeats.RANDOM)
            raise refuse(
                "The model scores an image differently in a batch than alone, as batch "
                "normalisation does in training mode. In PyTorch, call model.eval(). If it is "
                "meant to, give spec.fixed_batch: 1."
            )
        return full


def callable_source(function: Function, spec: ModelSpec) -> Source:
    """The function takes images in 0..1, channels last, unless the spec says otherwise."""
    usual = {"preprocess": "raw" if spec.dtype == "uint8" else "unit", "layout": "nhwc"}
    spec = spec.model_copy(update={n: v for n, v in usual.items() if getattr(spec, n) is None})
    shape = [None] * len(spec.layout or "")
    box = CallableBox(function, input_spec(spec, shape, spec.dtype or "float32"))
    return replace(direct(box, box.spec), basis=IN_PROCESS, probe_calls=box.calls)


def scores_from(output: Any, images: int) -> Floats:
    """Read an array, lists, a tensor of any framework, or an object that has `logits`."""
    if isinstance(output, Mapping) and "logits" in output:
        output = output["logits"]
    if hasattr(output, "detach"):  # A torch tensor may have a gradient, or lie on a GPU.
        output = output.detach().cpu().double()
    try:
        scores = np.asarray(output, np.float64)
    except (ValueError, TypeError):
        raise SaliqError(
            Cause.MODEL_FAILED,
            f"The model returned a {type(output).__name__} that is not an array of numbers. "
            "One row of class scores for each image is needed.",
        ) from None
    squeezed = images == 1 and scores.shape[:1] != (1,)
    return as_scores(scores[None] if squeezed else scores, images)
