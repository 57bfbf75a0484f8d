"""The search for shortcuts: find each class's recurring cues, and then put them to the model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from saliq import blas
from saliq.arrays import Floats, Pixels
from saliq.audits.shortcuts import judging, wording
from saliq.audits.shortcuts.cues import FEWEST_IMAGES
from saliq.audits.shortcuts.discovery import suspects_in
from saliq.audits.shortcuts.findings import Findings
from saliq.audits.shortcuts.images import Explained
from saliq.audits.shortcuts.suspects import Suspect
from saliq.audits.shortcuts.textures import Textures
from saliq.measurement.leads import Leads
from saliq.measurement.sources import Source
from saliq_schemas.explanations import Prediction
from saliq_schemas.shortcuts import ShortcutSearch

SIDES = 48, 64, 80, 96, 112, 128
"""Images are compared at the one of these sizes that is nearest to the model's own."""
OTHERS, FEWEST_OTHERS = 32, 8
"""This many images of other classes tell how well a pattern fits by chance."""
LOOKING = 0.8
"""About this share of the time goes into finding the cues, and the rest into testing them."""

Progress = Callable[[float], object]
Class = tuple[int | None, str | None]


def call_allowance(audit_calls: int) -> int:
    """Return the calls that a search may add to an audit whose maps took this many."""
    return audit_calls // 10


@blas.single_threaded()
def find_shortcuts(
    images: Sequence[Explained],
    source: Source,
    *,
    max_calls: int,
    seed: int = 0,
    progress: Progress = lambda _: None,
) -> tuple[ShortcutSearch, dict[str, bytes]]:
    """Return the findings, and their pictures by file name.

    The order of the images does not matter. `progress` gets the share that is done, and stops the
    search by raising.
    """
    if not source.spec.classifies:
        return ShortcutSearch(not_searched=wording.not_a_classifier(source.spec.task)), {}
    rng, by_name = np.random.default_rng(seed), sorted(images, key=lambda image: image.name)
    images = [by_name[number] for number in rng.permutation(len(by_name))]
    classes: dict[Class, list[Explained]] = defaultdict(list)
    for image in images:
        classes[_class_of(image.predicted)].append(image)
    searched = [own for own in classes.values() if len(own) >= FEWEST_IMAGES]
    if not searched:
        return ShortcutSearch(not_searched=wording.TOO_FEW_IMAGES), {}

    findings = Findings()
    if left_out := len(images) - sum(map(len, searched)):
        findings.search.notes.append(wording.small_classes(left_out))
    suspects = []
    for suspect in _suspects(searched, images, progress):
        if suspect.is_centred_object:
            findings.add(findings.search.cleared, suspect, wording.centred_object(suspect))
        else:
            suspects.append(suspect)
    for number, suspect in enumerate(suspects):
        working = partial(progress, LOOKING + (1 - LOOKING) * number / len(suspects))
        left = max_calls - findings.search.model_calls
        if source.leads is None or left < judging.FEWEST_CALLS:
            reason = wording.NO_CALLS if source.leads else wording.GATE
            findings.add(findings.search.not_tested, suspect, wording.not_tested(suspect, reason))
            continue
        # The likeliest suspects come first. Each gets half of what is left, if that can show much.
        is_last = number == len(suspects) - 1
        calls = left if is_last else max(left // 2, min(left, 3 * judging.FEWEST_CALLS))
        ask = _CountedQuestions(source.leads, suspect.predicted, working)
        others = _others(images, suspect.predicted, judging.MOST_PASTED)
        removal, paste = judging.put_to_the_model(suspect, others, ask, calls, rng)
        findings.add_tested(suspect, removal, paste, ask.calls, len(suspects))
    if source.leads is None:
        findings.search.incomplete = wording.THROUGH_A_GATE
    elif findings.search.not_tested:
        findings.search.incomplete = wording.left_open(len(findings.search.not_tested))
    elif left_out > len(images) / 2:
        findings.search.incomplete = wording.MOSTLY_LEFT_OUT
    progress(1)
    return findings.search, findings.pictures


def _suspects(
    classes: list[list[Explained]], images: Sequence[Explained], progress: Progress
) -> list[Suspect]:
    """Return the cues of all classes, those that hold the most evidence first."""
    typical = np.sqrt(classes[0][0].pixels()[0].size)
    side = min(SIDES, key=lambda side: abs(side - typical))
    found, done, total = [], 0, sum(map(len, classes))
    for own in classes:
        others = _others(images, own[0].predicted, OTHERS)
        if len(others) < FEWEST_OTHERS:
            others = [_without_its_cues(image) for image in own[:OTHERS]]
        working = partial(progress, LOOKING * done / total)
        found += suspects_in(own, Textures.load(others, side), working)
        done += len(own)
    return sorted(found, key=lambda suspect: -suspect.evidence * len(suspect.shown))


def _class_of(predicted: Prediction) -> Class:
    return predicted.index, predicted.label


def _others(images: Sequence[Explained], predicted: Prediction, most: int) -> list[Explained]:
    others = (image for image in images if _class_of(image.predicted) != _class_of(predicted))
    return list(islice(others, most))


def _without_its_cues(image: Explained) -> Explained:
    """Where one class is all there is, its negatives, turned on their side, stand in for others."""
    return replace(image, pixels=lambda: 1 - np.rot90(image.pixels(), axes=(1, 2)))


class _CountedQuestions:
    def __init__(self, leads: Leads, of: Prediction, working: Callable[[], object]) -> None:
        self._leads, self._of, self._working = leads, of, working
        self.calls = 0

    def __call__(self, images: Pixels) -> Floats:
        self._working()
        self.calls += len(images)
        return self._leads(images, self._of, self._working)
