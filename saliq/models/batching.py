"""Cutting a tensor into the batches that a model takes."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from saliq.models.interface import Outputs
from saliq.models.readers import joined, sliced
from saliq_schemas.models import InputSpec

Rows = TypeVar("Rows", NDArray[Any], list[Any])

GPU_BATCH_AT_224 = 128


def suitable_batch(spec: InputSpec, at_224: int) -> int:
    """Return an even number of images, with about the pixels of `at_224` images of 224 × 224."""
    fitting = at_224 * 224 * 224 // (spec.size[0] * spec.size[1])
    return min(128, max(2, fitting // 2 * 2))


def in_batches(
    run: Callable[[NDArray[Any]], Rows], tensor: NDArray[Any], size: int, *, pad: bool
) -> list[Rows]:
    """Call `run` on each batch. With `pad`, repeats fill a short one; their rows are dropped."""
    return [run(batch)[:count] for batch, count in _batches(tensor, size, pad)]


def outputs_in_batches(
    run: Callable[[Any], Outputs], tensor: NDArray[Any], size: int, *, pad: bool, xp: Any = np
) -> Outputs:
    """Do as `in_batches` for a model that has named outputs, and join each output's batches."""
    batches = _batches(tensor, size, pad)
    return joined([sliced(run(batch), slice(count)) for batch, count in batches], xp)


def _batches(tensor: NDArray[Any], size: int, pad: bool) -> Iterator[tuple[NDArray[Any], int]]:
    for start in range(0, len(tensor), size):
        batch = tensor[start : start + size]
        count = len(batch)
        if pad and count < size:
            batch = batch[np.arange(size) % count]
        yield batch, count
