"""An audit's findings in plain words."""

from collections import Counter
from math import ceil, floor

from saliq.audits.summary import Contents
from saliq.rendering.numbers import counted, percent
from saliq_schemas.audits import Row, Thresholds
from saliq_schemas.findings import Truth
from saliq_schemas.shortcuts import ShortcutSearch


def of_findings(
    contents: Contents, rows: list[Row], truth: Truth | None, limits: Thresholds
) -> list[str]:
    explained = [row for row in rows if not row.error]
    return [
        *_of_search(contents.search),
        *(_of_truth(truth) if truth else []),
        *_of_regions(explained, limits),
        *_of_gaps(rows, explained, truth),
    ]


def _of_search(search: ShortcutSearch) -> list[str]:
    sentences = [each.sentence for each in (*search.shortcuts, *search.not_tested)]
    if note := search.not_searched or search.incomplete:
        sentences.append(note)
    elif not search.shortcuts:
        sentences.append("No shortcut was found.")
    return sentences + search.notes


def _of_truth(truth: Truth) -> list[str]:
    # The interval is rounded outwards, so that it never claims certainty.
    low, high = floor(1000 * truth.interval[0]) / 1000, ceil(1000 * truth.interval[1]) / 1000
    sentences = [
        f"The model is right on {truth.correct:,} of {counted(truth.labelled, 'image')}: an "
        f"accuracy of {truth.accuracy:.1%}, with a 95% interval from {low:.1%} to {high:.1%}."
    ]
    if truth.confusions:
        first = truth.confusions[0]
        sentences.append(
            f"Its most frequent error is to take '{first.truth}' for '{first.predicted}', "
            f"in {counted(first.images, 'image')}."
        )
    if truth.groups and (lucky := truth.groups["right, for the wrong reason"]):
        sentences.append(f"In {counted(lucky, 'image')} it is right for the wrong reason.")
    if unexplained := Counter(error.note for error in truth.errors if error.note):
        ((note, _),) = unexplained.most_common(1)
        sentences.append(
            f"No contrast was made for {counted(unexplained.total(), 'error')}. {note}"
        )
    return sentences


def _of_regions(explained: list[Row], limits: Thresholds) -> list[str]:
    shares = [row.outside for row in explained if row.outside is not None]
    if not shares:
        return []
    beyond = sum(share > limits.outside_limit for share in shares)
    return [
        f"In {beyond:,} of {counted(len(shares), 'image')} with an expected region, more than "
        f"{percent(limits.outside_limit)} of the saliency lies outside it."
    ]


def _of_gaps(rows: list[Row], explained: list[Row], truth: Truth | None) -> list[str]:
    """Say what the figures leave out."""
    sentences = []
    if unknown := sum(row.truth is not None and row.correct is None for row in explained):
        sentences.append(
            f"The accuracy leaves out {counted(unknown, 'image')} without a known prediction."
        )
    if truth and (unlabelled := sum(row.truth is None for row in explained)):
        sentences.append(
            f"The accuracy leaves out {counted(unlabelled, 'image')} without a true label."
        )
    if failed := len(rows) - len(explained):
        sentences.append(f"The findings leave out {counted(failed, 'image')} without a map.")
    return sentences
