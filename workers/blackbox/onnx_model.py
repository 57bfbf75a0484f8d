"""An ONNX model as a black box."""

from collections.abc import Mapping
from math import lcm
from pathlib import Path

import numpy as np

from schemas.errors import Cause, SaliqError
from schemas.models import FullSpec, InputSpec, ModelSpec
from schemas.settings import Settings
from workers.blackbox import configs
from workers.blackbox.batches import in_batches, suitable_batch
from workers.blackbox.graphs import Graph
from workers.blackbox.onnx_session import CUDA, array_module, hand_over, open_session
from workers.blackbox.outputs import as_scores, log_odds
from workers.blackbox.preprocessing import as_input, space_of
from workers.blackbox.probing import full_spec, probe_images
from workers.blackbox.signatures import read_signature
from workers.machine import usable_cores
from workers.methods.interface import Floats
from workers.methods.spaces import Array

GPU_THREADS = 4
"""Enough for some batches to be composed and read while another is being scored."""
HALF_RANGE = 2.0**-25, 1 - 2.0**-12
"""A float16 probability that reads 0 or 1 may be as far from it as these."""


class OnnxModel:
    def __init__(
        self, path: Path, spec: ModelSpec, settings: Settings, config_files: Mapping[str, Path] = {}
    ) -> None:
        """Load the model. Unless the spec is already full, complete it and try it out."""
        self.graph = Graph.read(path)
        self.sha256 = self.graph.digest()
        self._session = open_session(path, settings.device)
        on_gpu, threads = CUDA in self._session.get_providers(), settings.threads or usable_cores()
        self.device = "cuda" if on_gpu else "cpu"
        self.concurrency = min(threads, GPU_THREADS) if on_gpu else threads
        self.spec = spec if isinstance(spec, FullSpec) else self._discover(spec, config_files)
        self.space = space_of(self.spec, array_module(self.device))
        usual = suitable_batch(self.spec, 64 if on_gpu else 8)
        self._run_size = self.spec.fixed_batch or usual
        whole_pairs = lcm(2, self._run_size)
        self.batch_size = max(1, usual // whole_pairs) * whole_pairs
        # On a GPU every new batch shape plans all convolutions again, so short batches are padded.
        self._padded = on_gpu or self.spec.fixed_batch is not None

    def __call__(self, images: Array, classes: list[int] | None = None) -> Floats:
        tensor = as_input(images, self.spec, self.space.xp)
        scores = self._scores(tensor, self.spec, self._run_size, pad=self._padded)
        if self.graph.half and self.spec.output.endswith("probabilities"):
            scores = scores.clip(*HALF_RANGE)
        return log_odds(scores, self.spec.output, None, classes)

    def _scores(self, tensor: Array, spec: InputSpec, size: int, *, pad: bool = True) -> Floats:
        def infer(batch: Array) -> Floats:
            try:
                (output,) = self._session.run(
                    [spec.output_name], {spec.input_name: hand_over(batch)}
                )
            except Exception as error:  # ONNX Runtime's errors share no base class.
                raise SaliqError(Cause.MODEL_FAILED, f"The model failed: {error}") from error
            # A `squeeze()` in the model's code takes a lone image's batch axis too.
            return as_scores(
                output.reshape(1, -1) if len(batch) == 1 >= output.ndim else output, len(batch)
            )

        parts = in_batches(infer, tensor, size, pad=pad)
        if len({part.shape[1] for part in parts}) > 1:
            raise SaliqError(
                Cause.MODEL_FAILED,
                "The number of scores changes with the image. A classifier is needed.",
            )
        return np.concatenate(parts)

    def _discover(self, stated: ModelSpec, config_files: Mapping[str, Path]) -> FullSpec:
        wanted, multilabel = configs.with_configs(stated, config_files, self.graph.metadata)
        session, last = self._session, self.graph.last_operators
        spec = read_signature(session.get_inputs(), session.get_outputs(), last, wanted)
        tensor = as_input(space_of(spec).place(probe_images(spec)), spec)
        scores = self._scores(tensor, spec, spec.fixed_batch or 1)
        if not spec.fixed_batch and not self._same_in_a_batch(tensor, spec, scores):
            spec.fixed_batch = 1
        full = full_spec(spec, scores, last.get(spec.output_name or ""))
        if multilabel and not stated.output and full.output == "logits":
            full.output = "multilabel-logits"
        return full

    def _same_in_a_batch(self, tensor: Array, spec: InputSpec, alone: Floats) -> bool:
        """Not if a Reshape has the batch written into it, or quantisation scales by the batch."""
        try:
            together = self._scores(tensor, spec, len(tensor))
        except SaliqError:
            return False
        slack = (1e-2 if self.graph.half else 1e-4) * np.abs(alone).max()
        return together.shape == alone.shape and np.allclose(together, alone, 0, slack)
