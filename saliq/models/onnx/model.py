"""An ONNX model as a black box."""

from collections.abc import Mapping
from copy import copy
from math import lcm
from pathlib import Path
from typing import Any, Self

import numpy as np

from saliq.arrays import Floats
from saliq.machine import usable_cores
from saliq.measurement.sharing import timed_call
from saliq.models.batching import GPU_BATCH_AT_224, in_batches, outputs_in_batches, suitable_batch
from saliq.models.interface import Outputs, Part, Wanted
from saliq.models.onnx.cuda import array_module
from saliq.models.onnx.discovery import discover
from saliq.models.onnx.graphs import Graph
from saliq.models.onnx.session import Session
from saliq.models.outputs import read_parts, require_width
from saliq.models.preprocessing import as_input, space_of
from saliq.models.probing import probe_images
from saliq.models.readers import read_outputs, same_outputs, sliced
from saliq.models.resolution import reading_of
from saliq.perturbations.spaces import Array
from saliq_schemas.models import FullSpec, ModelSpec
from saliq_schemas.settings import Settings

GPU_THREADS = 2
"""One thread builds the next batch while the other's batch is being scored."""


class OnnxModel:
    def __init__(
        self,
        path: Path,
        spec: ModelSpec,
        settings: Settings,
        config_files: Mapping[str, Path] = {},
    ) -> None:
        """Load the model. Unless the spec is already full, complete it and try it out."""
        with timed_call():
            self.graph = Graph.read(path)
            self.sha256 = self.graph.digest()
            self._session = Session(self.graph, settings.device)
            if not isinstance(spec, FullSpec):
                spec = discover(self._session, spec, config_files)
        self.device = self._session.device
        on_gpu, threads = self.device == "cuda", settings.threads or usable_cores()
        self.concurrency = GPU_THREADS if on_gpu else threads
        self.spec = spec
        self.space = space_of(self.spec, array_module(self.device))
        usual = suitable_batch(self.spec, GPU_BATCH_AT_224 if on_gpu else 8)
        self._run_size = self.spec.fixed_batch or usual
        whole_pairs = lcm(2, self._run_size)
        self.batch_size = max(1, usual // whole_pairs) * whole_pairs
        # On a GPU every new batch shape plans all convolutions again, so short batches are padded.
        self._padded = on_gpu or self.spec.fixed_batch is not None
        worth_sharing = self._padded and self._run_size > 1 and not spec.follows_image
        self.shares_batches = worth_sharing and self._ignores_company()

    def in_tf32(self) -> Self:
        """Return the same model on CUDA's tensor cores. Its files must still be there."""
        twin = copy(self)
        with timed_call():
            twin._session = Session(self.graph, "cuda", tf32=True)
        return twin

    def __call__(self, images: Array, wanted: Wanted = None) -> Floats:
        return self.score_parts(images, [(slice(0, len(images)), wanted)])[0]

    def new_batch(self) -> Array:
        return self.space.blank((self.batch_size, self.spec.channels, *self.spec.size))

    def score_parts(self, images: Array, parts: list[Part]) -> list[Floats]:
        spec, xp, used = self.spec, self.space.xp, parts[-1][0].stop
        tensor = as_input(images[: used + -used % self._run_size], spec, xp)
        if not spec.classifies:
            return read_outputs(self._outputs(tensor, xp), parts, xp)
        source = reading_of(spec).logits_from or self.graph.heads[spec.output_name or ""].scores

        def infer(batch: Array) -> Array:
            with timed_call():
                rows = self._session.rows(batch, spec, source, xp)
            require_width(rows, spec)
            return rows

        runs = in_batches(infer, tensor, self._run_size, pad=self._padded)
        return read_parts(xp.concatenate(runs), spec, parts, xp)

    def _outputs(self, tensor: Array, xp: Any) -> Outputs:
        def infer(batch: Array) -> Outputs:
            with timed_call():
                return self._session.raw(batch, self.spec, xp)

        return outputs_in_batches(infer, tensor, self._run_size, pad=self._padded, xp=xp)

    def _ignores_company(self) -> bool:
        """Say whether an image's scores are the same beside any others.

        They are not if the graph quantises or normalises by the batch.
        """
        first, second, *_ = probe_images(self.spec)
        pairs = [np.stack([first, each]) for each in (first, second)]
        if not self.spec.classifies:
            tensors = (as_input(space_of(self.spec).place(pair), self.spec) for pair in pairs)
            one, other = (sliced(self._outputs(tensor, np), slice(1)) for tensor in tensors)
            return same_outputs(one, other, 1e-6)
        alone, beside = (self(self.space.place(pair)) for pair in pairs)
        return bool(np.allclose(alone[0], beside[0], rtol=0, atol=1e-6))
