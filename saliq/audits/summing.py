"""Building an audit's summary from its explanations, on this machine or in a service's worker."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from saliq import pipeline, stored_maps
from saliq.arrays import Pixels
from saliq.audits import classes, contrasts, gallery, observations, summary
from saliq.audits.contrasts import Contrasts, Mistaken
from saliq.audits.shortcuts import Explained, call_allowance, small_map
from saliq.audits.summary import Contents
from saliq.audits.threads import map_in_threads
from saliq.audits.verdicts import Outcome
from saliq.measurement.measure import Monitor
from saliq.progress import between
from saliq.records import signing
from saliq.rendering import pictures, titles
from saliq.stored_maps import Read
from saliq.targets.interface import named
from saliq_schemas.audits import AuditRequest, Row
from saliq_schemas.errors import SaliqError
from saliq_schemas.explanations import Prediction
from saliq_schemas.findings import PICTURE_FOLDER
from saliq_schemas.records import Provenance
from saliq_schemas.shortcuts import ShortcutSearch

READERS = 2
READ, SEARCHED = 0.3, 0.6
"""The maps have been read, and then searched, at these shares of the work."""
NO_SEARCH = "No search for shortcuts was made."

Searched = tuple[ShortcutSearch, dict[str, bytes]]


class Site(Contrasts, Protocol):
    """The place that has an audit's files and its model."""

    def files(self, row: Row) -> Read:
        """Give the image's results, and the `image` itself."""

    def search(self, images: list[Explained], max_calls: int, monitor: Monitor) -> Searched:
        """Run `find_shortcuts` on the audit's model."""


@dataclass(frozen=True)
class Built:
    files: dict[str, bytes]
    """A `Summary` reads these."""
    whole: bool
    """If not, the model failed or could not be reached, and another attempt may find more."""


@dataclass(frozen=True)
class _Seen:
    """What is kept of one explanation. Its record is not, because that lists every label."""

    row: Row
    image: Explained | None
    """This is None if the map is lost."""
    mistaken: Mistaken | None
    calls: int
    caption: str
    picture: bytes


def build(
    site: Site,
    request: AuditRequest,
    outcomes: list[Outcome],
    truths: Mapping[str, int],
    monitor: Monitor,
) -> Built:
    """`truths` has the index of each image's true class, if that is known."""
    outcomes = sorted(outcomes, key=lambda each: each.row.name)
    rows = [each.row for each in outcomes if not each.row.error]
    side = gallery.side_for(len(rows))

    def look_at(row: Row, _: Monitor) -> _Seen:
        return _look_at(row, site.files(row), truths.get(row.name), side)

    seen = map_in_threads(look_at, rows, READERS, between(monitor, 0, READ))
    _name_true_classes(seen, truths)
    by_class, class_pictures = classes.by_class(
        (each.row.name, each.row.label or "", each.image.map) for each in seen if each.image
    )
    (search, search_pictures), searched = _search(site, seen, between(monitor, READ, SEARCHED))
    mistakes = [each.mistaken for each in seen if each.mistaken]
    contrasted = contrasts.explain_all(site, request, mistakes, side, between(monitor, SEARCHED, 1))
    labelled = {each.row.name: each.row for each in seen}
    contents = Contents(
        outcomes=[replace(each, row=labelled.get(each.row.name, each.row)) for each in outcomes],
        search=search,
        classes=by_class,
        contrasts=contrasted.contrasts,
        caption=seen[0].caption if seen else "",
    )
    shown = b"".join([*(each.picture for each in seen), *contrasted.pictures])
    monitor(1)
    files = summary.files_of(contents, search_pictures | class_pictures, shown)
    return Built(files, whole=searched and contrasted.whole)


def _look_at(row: Row, read: Read, truth: int | None, side: int) -> _Seen:
    facts = signing.read_facts(read("record"))
    result, kind, predicted = facts.result, stored_maps.picture_kind(facts), _predicted(facts)
    row, mistaken = row.model_copy(), None
    if predicted:
        row.predicted = titles.distinct_name(predicted, facts.spec)
    if truth is not None:
        row.truth = titles.distinct_name(named(truth, facts.spec), facts.spec)
    if truth is not None and predicted and predicted.index is not None:
        row.correct = predicted.index == truth
        mistaken = None if row.correct else Mistaken.of(row, facts, predicted.index, truth)
    try:
        small = small_map(stored_maps.pictured(read, facts), kind)
    except observations.DAMAGE:
        image = None
    else:
        pixels = partial(_pixels, read)
        image = Explained(row.name, predicted or result.target, small, result.region, pixels)
    picture = gallery.entry(row.record_sha256 or "", facts, read, side)
    return _Seen(row, image, mistaken, result.model_calls, pictures.CAPTIONS[kind], picture)


def _name_true_classes(seen: list[_Seen], truths: Mapping[str, int]) -> None:
    """A gate lists no labels, but it names each class that it predicts."""
    predicted = {each.image.predicted.index: each.row.predicted for each in seen if each.image}
    for row in (each.row for each in seen if each.row.name in truths):
        row.truth = predicted.get(truths[row.name]) or row.truth


def _pixels(read: Read) -> Pixels:
    facts = signing.read_facts(read("record"))
    return pipeline.frame(read("image"), facts.plan, facts.spec)[1]


def _predicted(facts: Provenance) -> Prediction | None:
    """A gate may withhold the top classes. The target is then the top one, unless it was named."""
    if not facts.spec.classifies:
        return None
    if facts.result.top:
        return facts.result.top[0]
    return facts.result.target if facts.plan.target is None else None


def _search(site: Site, seen: list[_Seen], monitor: Monitor) -> tuple[Searched, bool]:
    """Return what the search found, with its pictures by path, and whether the model held out."""
    images = [each.image for each in seen if each.image]
    if not images:
        return (ShortcutSearch(not_searched=f"{NO_SEARCH} No image has a map."), {}), True
    try:
        search, files = site.search(images, call_allowance(sum(e.calls for e in seen)), monitor)
    except SaliqError as error:
        if error.cause in contrasts.OF_THE_STORE:
            raise
        return (ShortcutSearch(not_searched=f"{NO_SEARCH} {error}"), {}), False
    for candidate in (*search.shortcuts, *search.cleared, *search.not_tested):
        candidate.pictures = [f"{PICTURE_FOLDER}/{name}" for name in candidate.pictures]
    if lost := len(seen) - len(images):
        search.incomplete = (
            search.incomplete or f"The search missed {lost} of the maps, which are lost."
        )
    return (search, {f"{PICTURE_FOLDER}/{name}": file for name, file in files.items()}), True
