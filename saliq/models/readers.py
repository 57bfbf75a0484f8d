"""Slicing, joining and reducing the raw outputs of a model that is not a classifier."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from saliq.arrays import Floats
from saliq.models.interface import Outputs, Part, Reader
from saliq.models.outputs import fetched, packed
from saliq.perturbations.spaces import Array
from saliq_schemas.errors import Cause, SaliqError


def with_batch_axis(name: str, output: Array, images: int) -> Array:
    """Return one call's output with an entry for each image. A lone image's may have had none."""
    if isinstance(output, list):
        count = len(output)
    else:
        output = output[None] if images == 1 and output.shape[:1] != (1,) else output
        count = len(output) if output.shape else 0
    if count != images:
        raise SaliqError(
            Cause.MODEL_FAILED,
            f"For {images} images the model's output {name[:100]!r} has {count} entries. "
            "If it takes one image at a time, give spec.fixed_batch: 1.",
        )
    return output


def sliced(outputs: Outputs, rows: slice) -> Outputs:
    return {name: output[rows] for name, output in outputs.items()}


def joined(calls: Sequence[Outputs], xp: Any = np) -> Outputs:
    """Put the outputs of several calls together. Those whose shapes differ become lists."""
    if any(call.keys() != calls[0].keys() for call in calls):
        raise SaliqError(Cause.MODEL_FAILED, "The model's outputs change with the image.")

    def join(runs: list[Array]) -> Array:
        if len(runs) == 1:
            return runs[0]
        if any(isinstance(run, list) or run.shape[1:] != runs[0].shape[1:] for run in runs):
            return [each for run in runs for each in run]
        return xp.concatenate(runs)

    return {name: join([call[name] for call in calls]) for name in calls[0]}


def read_call(outputs: Outputs, images: int, read: Reader) -> Floats:
    """Reduce outputs that are in main memory."""
    return read_outputs(outputs, [(slice(0, images), read)], np)[0]


def read_outputs(outputs: Outputs, parts: list[Part], xp: Any) -> list[Floats]:
    """Reduce each part of a batch. From a GPU, all that is wanted comes back in one copy."""
    return fetched(*packed(reduced(outputs, parts, xp), xp), xp)


def reduced(outputs: Outputs, parts: Iterable[Part], xp: Any) -> list[Array]:
    return [cast(Reader, read)(sliced(outputs, rows), xp) for rows, read in parts]


def same_outputs(first: Outputs, second: Outputs, share: float) -> bool:
    """Say whether two batches' outputs differ by no more than this share of their largest value."""

    def same(a: Array, b: Array) -> bool:
        if a.size != b.size or a.dtype.kind not in "fiu":
            return bool(np.array_equal(a.ravel(), b.ravel()))
        return np.allclose(a.ravel(), b.ravel(), 0, share * np.abs(a).max(initial=0))

    pairs = (pair for name in first for pair in zip(first[name], second[name], strict=True))
    return first.keys() == second.keys() and all(same(*map(np.asarray, pair)) for pair in pairs)
