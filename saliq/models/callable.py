"""A Python function as a black box."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from saliq import blas
from saliq.arrays import Floats
from saliq.measurement.sources import Source, direct
from saliq.models import repeats, task_specs
from saliq.models.batching import GPU_BATCH_AT_224, in_batches, outputs_in_batches, suitable_batch
from saliq.models.input_shapes import input_spec
from saliq.models.interface import Outputs, Reader, Wanted
from saliq.models.output_kinds import kind_of
from saliq.models.outputs import read_scores, require_width
from saliq.models.preprocessing import as_input, as_sent, space_of
from saliq.models.probing import full_spec, probe_images, refuse
from saliq.models.readers import read_call
from saliq.models.returned import outputs_from, scores_from
from saliq.perturbations.spaces import Array
from saliq_schemas.models import FullSpec, InputSpec, ModelSpec

Function = Callable[[Any], Any]
"""A function takes a batch of images, and returns a row of scores for each."""

IN_PROCESS = (
    "saliq called a function in the signer's own process. What it ran is the signer's claim."
)
BATCH_AT_224 = 16
DEPENDS_ON_BATCH = (
    "The model scores an image differently in a batch than alone, as batch normalisation does in "
    "training mode. In PyTorch, call model.eval(). If it is meant to, give spec.fixed_batch: 1."
)


@dataclass(frozen=True)
class Placement:
    """Where a function runs and how finely it computes, as far as saliq knows."""

    device: str | None = None
    xp: Any = np
    """The function's batches are built with this array module."""
    bits: int = 24
    """The function computes with this many significant bits, whatever type it returns."""


UNKNOWN = Placement()


class CallableBox:
    """This calls the function in the user's own thread, which may hold its device and its modes."""

    concurrency = 0
    shares_batches = False

    def __init__(self, function: Function, spec: InputSpec, placement: Placement = UNKNOWN) -> None:
        """Unless the spec is already full, try the function on test images to complete it."""
        self._function, self.space = function, space_of(spec, placement.xp)
        self.device = placement.device
        usual = suitable_batch(spec, GPU_BATCH_AT_224 if self.device == "cuda" else BATCH_AT_224)
        self.batch_size = spec.fixed_batch or spec.max_batch or usual
        self.calls = 0
        self._assumption: str | None = None
        discover = self._discover if spec.classifies else self._discover_task
        self.spec = spec if isinstance(spec, FullSpec) else discover(spec, placement.bits)

    def __call__(self, images: Array, wanted: Wanted = None) -> Floats:
        if not self.spec.classifies:
            return read_call(self._outputs(images, self.spec), len(images), cast(Reader, wanted))
        scores = self._scores(images, self.spec)
        require_width(scores, self.spec)
        return read_scores(scores, self.spec, wanted)

    def _run(self, batch: Array, spec: InputSpec) -> Any:
        self.calls += len(batch)
        with blas.as_the_user_set_it():
            return self._function(as_sent(batch, spec))

    def _outputs(self, images: Array, spec: InputSpec) -> Outputs:
        def infer(batch: Array) -> Outputs:
            return outputs_from(self._run(batch, spec), len(batch), spec.output_name)

        size, tensor = spec.fixed_batch or self.batch_size, as_input(images, spec, self.space.xp)
        return outputs_in_batches(infer, tensor, size, pad=bool(spec.fixed_batch))

    def _discover_task(self, spec: InputSpec, bits: int) -> FullSpec:
        probes = probe_images(spec)
        outputs = self._outputs(self.space.place(probes), spec)
        full = task_specs.completed(spec, outputs, bits)
        if task_specs.depends_on_batch(
            outputs, lambda: self._outputs(self.space.place(probes[:1]), spec), bits
        ):
            raise refuse(DEPENDS_ON_BATCH)
        return full

    def _scores(self, images: Array, spec: InputSpec) -> Floats:
        def infer(batch: Array) -> Floats:
            output = self._run(batch, spec)
            scores, self._assumption = scores_from(output, len(batch), spec.output_name)
            return scores

        size, tensor = spec.fixed_batch or self.batch_size, as_input(images, spec, self.space.xp)
        return np.concatenate(in_batches(infer, tensor, size, pad=bool(spec.fixed_batch)))

    def _discover(self, spec: InputSpec, bits: int) -> FullSpec:
        """Complete the spec. The first test image is also scored alone, to compare the two."""
        probes = probe_images(spec)
        scores = self._scores(self.space.place(probes), spec)
        kind = kind_of(scores, spec)
        assumptions = " ".join(filter(None, [self._assumption, kind.assumption]))
        full = full_spec(spec, scores, replace(kind, assumption=assumptions or None))
        if full.reading:
            full.reading.bits = min(full.reading.bits, bits)

        def first_alone() -> Floats:
            return read_scores(self._scores(self.space.place(probes[:1]), spec), full)

        alone = first_alone()
        if not repeats.alike(alone, read_scores(scores[:1], full), full):
            if not repeats.alike(alone, first_alone(), full):
                raise refuse(repeats.RANDOM)
            raise refuse(DEPENDS_ON_BATCH)
        return full


class FunctionOpener:
    """This opens a function at each image's size, and tries it on test images if that is new."""

    def __init__(self, function: Function, spec: ModelSpec) -> None:
        self._function, self._spec = function, spec
        self._last: Source | None = None

    def __call__(self, size: tuple[int, int]) -> Source:
        if self._last and self._last.spec.size == size:
            return replace(self._last, probe_calls=0)
        self._last = callable_source(self._function, self._spec.model_copy(update={"size": size}))
        return self._last


def callable_source(function: Function, spec: ModelSpec) -> Source:
    """Open a function. It takes images in 0..1, channels last, unless the spec says otherwise."""
    usual = {"preprocess": "raw" if spec.dtype == "uint8" else "unit", "layout": "nhwc"}
    spec = spec.model_copy(update={n: v for n, v in usual.items() if getattr(spec, n) is None})
    shape = [None] * len(spec.layout or "")
    box = CallableBox(function, input_spec(spec, shape, spec.dtype or "float32"))
    return replace(direct(box, box.spec), basis=IN_PROCESS, probe_calls=box.calls)
