"""A torch module on CUDA, which the batcher's threads keep busy."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from threading import Lock
from typing import Any, Self

import numpy as np
import torch

from saliq.arrays import Floats
from saliq.models.batching import in_batches
from saliq.models.callable import CallableBox, Function
from saliq.models.interface import DeviceLost, Part, Wanted
from saliq.models.outputs import batch_rows, fetched, packed, read_parts, require_width
from saliq.models.preprocessing import as_input, as_sent
from saliq.models.readers import reduced
from saliq.models.returned import outputs_from, part_with_scores
from saliq.models.torch.arrays import DeviceArray
from saliq.perturbations.spaces import Array


class GpuBox:
    """Every batch has the same size, so that cuDNN rounds an image's scores alike in each."""

    device = "cuda"
    shares_batches = True
    concurrency = 2
    """One thread queues the next batch while the other waits for its scores."""

    def __init__(self, forward: Function, tried: CallableBox) -> None:
        """`tried` is the same module, whose spec has been completed with the test images."""
        self._forward = forward
        self._one_at_a_time = Lock()
        """A module is not written to be called from two threads at once."""
        self.spec, self.space, self.batch_size = tried.spec, tried.space, tried.batch_size

    def in_float16(self) -> Self:
        """Return the same module under autocast, which leaves its weights as they are."""

        def forward(batch: Array) -> Any:
            with torch.autocast("cuda", torch.float16):
                return self._forward(batch)

        twin = copy(self)
        twin._forward = forward
        return twin

    def __call__(self, images: Array, wanted: Wanted = None) -> Floats:
        def score(batch: Array) -> Floats:
            return self.score_parts(batch, [(slice(0, len(batch)), wanted)])[0]

        return np.concatenate(in_batches(score, images, self.batch_size, pad=True))

    def new_batch(self) -> Array:
        return self.space.blank((self.batch_size, self.spec.channels, *self.spec.size))

    def score_parts(self, images: Array, parts: list[Part]) -> list[Floats]:
        spec, xp = self.spec, self.space.xp
        with _telling_a_lost_device(xp.device):
            if not spec.classifies:
                return self._read_outputs(images, parts)
            with self._one_at_a_time:
                output = self._forward(as_sent(as_input(images, spec, xp), spec))
                scores, _ = part_with_scores(output, len(images), spec.output_name)
                # This copies, since a compiled module may write its next output in the same place.
                scores = torch.as_tensor(scores).to(xp.device, torch.float64, copy=True)
            rows = batch_rows(scores, len(images)).as_subclass(DeviceArray)
            require_width(rows, spec)
            return read_parts(rows, spec, parts, xp)

    def _read_outputs(self, images: Array, parts: list[Part]) -> list[Floats]:
        """The outputs may be large, so they are reduced before the next batch, and not copied."""
        spec, xp = self.spec, self.space.xp

        def on_device(part: Any) -> Array:
            return torch.as_tensor(part).to(xp.device).as_subclass(DeviceArray)

        with self._one_at_a_time:
            output = self._forward(as_sent(as_input(images, spec, xp), spec))
            outputs = outputs_from(output, len(images), spec.output_name, on_device)
            flat, shapes = packed(reduced(outputs, parts, xp), xp)
        return fetched(flat, shapes, xp)


def uses_tf32() -> bool:
    kinds = torch.backends.cudnn.conv, torch.backends.cuda.matmul
    return any(each.fp32_precision == "tf32" for each in kinds)


@contextmanager
def _telling_a_lost_device(device: torch.device) -> Iterator[None]:
    """After some errors, every later use of CUDA in the process fails too."""
    try:
        yield
    except RuntimeError as error:
        try:
            torch.ones(1, device=device).item()
        except RuntimeError:
            raise DeviceLost(f"CUDA has failed, and needs a new process: {error}") from error
        raise
