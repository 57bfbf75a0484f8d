"""An endpoint as a black box."""

from threading import Lock
from typing import cast

import numpy as np

from saliq.arrays import Floats, Pixels
from saliq.models.interface import Outputs, Reader, Wanted
from saliq.models.outputs import BELOW_ONE, as_scores, chosen, log_odds, read_scores
from saliq.models.readers import read_call
from saliq.models.remote.caller import Caller
from saliq.models.resolution import reading_of
from saliq.models.returned import outputs_from
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import FullSpec, Output


def exact_pair(classes: int | None, output: Output) -> bool:
    """Say whether there are just two exclusive classes, so that one's score gives the other's."""
    return classes == 2 and output == "probabilities"


class _Remote:
    device = None
    shares_batches = False

    def __init__(self, caller: Caller, spec: FullSpec) -> None:
        self.batch_size, self.concurrency = caller.batch_size, caller.concurrency
        self._caller, self._spec, self.space = caller, spec, caller.space


def outputs_of(caller: Caller, images: Pixels, name: str | None) -> Outputs:
    return outputs_from(caller.rows(images), len(images), name)


class TensorBox(_Remote):
    """An endpoint that answers with every class's score, or with another task's outputs."""

    def __call__(self, images: Pixels, wanted: Wanted = None) -> Floats:
        spec = self._spec
        if not spec.classifies:
            outputs = outputs_of(self._caller, images, spec.output_name)
            return read_call(outputs, len(images), cast(Reader, wanted))
        scores = self._caller.scores(images)
        found = max(2, scores.shape[1])
        if found != spec.classes:
            raise SaliqError(
                Cause.ENDPOINT_FAILED,
                f"The endpoint now has {found} classes, where it had {spec.classes}. "
                "Register it again.",
            )
        return read_scores(scores, spec, wanted)


class ListingBox(_Remote):
    """An endpoint that lists probabilities by label, perhaps only the top few.

    A class that is not listed gets the highest probability that it can have. That bound meets the
    true value where the class drops out, so the score has no jump there.
    """

    def __init__(self, caller: Caller, spec: FullSpec, labels: list[str]) -> None:
        super().__init__(caller, spec)
        self._labels, self._lock = labels, Lock()
        self.bounded = np.zeros(len(labels), int)
        """It counts, for each class, how often only a bound was known."""

    def __call__(self, images: Pixels, wanted: Wanted = None) -> Floats:
        return np.asarray(chosen(self.read(self._caller.rows(images)), wanted))

    def read(self, listings: list[dict[str, float]]) -> Floats:
        scores = np.array([[row.get(label, np.nan) for label in self._labels] for row in listings])
        scale = self._spec.score_scale or 1
        scores, missing = scores / scale, np.isnan(scores)
        bounds = np.array([min(row.values()) for row in listings]) / scale
        if self._spec.output == "probabilities":
            rest = np.array([max(BELOW_ONE, 1 - sum(row.values()) / scale) for row in listings])
            bounds = np.minimum(bounds, rest)
        if not exact_pair(self._spec.classes, self._spec.output):
            with self._lock:
                self.bounded += missing.sum(axis=0)
        scores = as_scores(np.where(missing, bounds[:, None], scores), len(listings))
        odds = log_odds(scores, "multilabel-probabilities", reading_of(self._spec))
        return odds[:, -len(self._labels) :]  # A lone label is not the second of two classes.


class LeadBox(_Remote):
    """A listing endpoint that is asked how far one label is ahead of the others."""

    def __init__(self, caller: Caller, spec: FullSpec, label: str) -> None:
        super().__init__(caller, spec)
        self._label = label

    def __call__(self, images: Pixels, wanted: Wanted = None) -> Floats:
        return np.array([self._lead(listing) for listing in self._caller.rows(images)])

    def _lead(self, listing: dict[str, float]) -> float:
        if self._spec.output.startswith("multilabel"):
            to_beat = (self._spec.score_scale or 1) / 2
        else:
            to_beat = max((p for label, p in listing.items() if label != self._label), default=0)
        return listing.get(self._label, 0) - to_beat
