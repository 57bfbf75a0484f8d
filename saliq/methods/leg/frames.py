"""LEG's loop: put draws to the model in chunks, and get the change y that each one makes.

LEG, LEG-TV and the opening of key-mask all run it.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from saliq.arrays import Floats
from saliq.methods.interface import Objective
from saliq.perturbations import designs
from saliq.perturbations.bases import Probe
from saliq.perturbations.covariance import Covariance
from saliq.perturbations.trials import Trial


class Chunk(NamedTuple):
    """Some draws for one probe. Chunks are summed in a fixed order, whatever the batch size."""

    probe: int
    white: Floats
    """These are draws of covariance I."""
    check: bool = False
    """The draws measure the fit's error, and are no part of the fit."""


def frame_chunks(probe: int, rng: np.random.Generator, cells: int, at_once: int) -> Iterator[Chunk]:
    """Yield one orthogonal frame for the probe, `at_once` draws at a time."""
    for white in designs.frame(rng, cells, at_once):
        yield Chunk(probe, white)


def responses(
    f: Objective,
    probes: Sequence[Probe],
    covariance: Covariance,
    chunks: Iterable[Chunk],
    centres: Floats | None = None,
) -> Iterator[tuple[Chunk, Floats, Floats]]:
    """Yield each chunk with its z and its y.

    Draws are scored in mirrored pairs, so y = (f(centre + z) − f(centre − z)) / 2. If `centres`
    gives f(centre) for each probe, they are scored singly, and y = f(centre + z) − f(centre).
    """
    under_way: deque[Chunk] = deque()

    def trials() -> Iterator[Trial]:
        for chunk in chunks:
            under_way.append(chunk)
            z = covariance.colour(chunk.white)
            yield probes[chunk.probe].trial(z, mirrored=centres is None)

    for trial, scores in f.stream(trials()):
        chunk = under_way.popleft()
        if centres is None:
            y = (scores.f[::2] - scores.f[1::2]) / 2
        else:
            y = scores.f - centres[chunk.probe]
        yield chunk, trial.z, y
