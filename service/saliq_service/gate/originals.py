"""Scoring one image in a gate, before any perturbation of it."""

from contextlib import suppress

import numpy as np

from saliq import planning
from saliq.measurement.journal import Journal
from saliq.measurement.sources import Source
from saliq.methods.interface import Pixels
from saliq_schemas.classes import class_index
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import Plan


class _FirstTrial(Exception):
    """The measurement is about to score its first perturbed images."""


class _BeforeTrials(Journal):
    def claim(self, number: int) -> bool:
        raise _FirstTrial


def score_original(source: Source, pixels: Pixels, plan: Plan) -> Journal:
    """Make a measurement's first model call alone. It goes on from the journal that is returned."""
    journal = _BeforeTrials()
    with suppress(_FirstTrial):
        source.measure(pixels, plan, journal, lambda _: None)
    return Journal(journal)


def target_of(plan: Plan, spec: FullSpec, journal: Journal) -> int:
    """The target's place among the original's log-odds."""
    if plan.target is None:
        return int(journal["original"].argmax())
    if spec.protocol != "image":
        return class_index(plan.target, spec.labels, spec.classes or 0)
    # Such an endpoint lists classes by label, so those of one name share a place.
    labels: list[str] = spec.labels or journal["listed"].tolist()
    label = labels[class_index(plan.target, labels, len(labels))]
    return list(dict.fromkeys(labels)).index(label)


def fingerprint(source: Source) -> str:
    """The best few scores of a fixed image, by which another model behind a URL can be told."""
    spec = source.spec
    pixels = np.random.default_rng(0).random((spec.channels, *spec.size), np.float32)
    odds = score_original(source, pixels, planning.complete(Plan(), spec))["original"]
    return str(np.sort(odds)[-5:].round(3).tolist())
