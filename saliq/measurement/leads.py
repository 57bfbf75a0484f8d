"""Asking a classifier about whole images: is this class the answer, and by how much?"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from saliq.arrays import Floats, Pixels
from saliq.measurement.batcher import Batcher
from saliq.perturbations.spaces import Array, Space
from saliq.perturbations.trials import Trial
from saliq.targets.classes import ClassTarget
from saliq_schemas.classes import class_index
from saliq_schemas.explanations import Prediction
from saliq_schemas.models import FullSpec


class Leads(Protocol):
    def __call__(self, images: Pixels, of: Prediction, waiting: Callable[[], object], /) -> Floats:
        """Return a number for each image of a batch, which is positive if `of` is its class.

        `waiting` is called while the model works, and stops the work by raising.
        """


def leads(
    batcher: Batcher, spec: FullSpec, images: Pixels, of: Prediction, waiting: Callable[[], object]
) -> Floats:
    """Return how far the class is ahead in each image, for a model that scores every class."""
    classes = spec.classes or 0
    index = class_index(of.label or "", spec.labels, classes) if of.index is None else of.index
    target = ClassTarget(spec, np.zeros(classes), [index], "log-odds")
    _, _, lead = target.scores(batcher.score(as_trial(images), waiting, target.wanted))
    return np.asarray(lead)


def as_trial(images: Pixels) -> Trial:
    """Return the trial that consists of these images. Its z are their numbers."""

    def compose(z: Floats, space: Space, *, out: Array | None = None) -> Array:
        placed = space.place(images[z.astype(int)])
        if out is None:
            return placed
        out[...] = placed
        return out

    return Trial(np.arange(len(images), dtype=float), compose)
