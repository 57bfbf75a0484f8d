"""An audit's report: one HTML file that needs no other file, and no network."""

from base64 import b64encode
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from typing import get_args

from saliq.audits import verdicts
from saliq.audits.summary import Summary
from saliq.rendering import numbers, pictures
from saliq.rendering.pages import TEMPLATES
from saliq_schemas.audits import Row, Verdict
from saliq_schemas.findings import Confusion, Findings, Group
from saliq_schemas.tasks import QUANTITIES, Rectangle

GALLERY = b"<!-- gallery -->"
"""The pictures are put in at this place. No user's text can look like it, since that is escaped."""
LARGEST_MATRIX = 12
"""With more classes than this, the confusions are a list."""
MOST_CONFUSIONS = 20


@dataclass(frozen=True)
class Filter:
    """One choice in the list of images."""

    title: str
    names: set[str]


def render(summary: Summary, rows: list[Row], findings: Findings, verdict: Verdict) -> bytes:
    explained = [row for row in rows if not row.error]
    notes = Counter(note for row in explained for note in dict.fromkeys(row.notes))
    confusions = _confusions_shown(rows, findings)
    filters = {
        key: each for key, each in _filters(rows, findings, confusions).items() if each.names
    }
    tags: dict[str, list[str]] = defaultdict(list)
    for key, each in filters.items():
        for name in each.names:
            tags[name].append(key)
    script, policy = _script()
    page = TEMPLATES.get_template("audit/page.html").render(
        policy=policy,
        script=script,
        verdict=verdict,
        outcome=verdicts.IN_WORDS[verdict.passed],
        checks=verdicts.checks(rows, findings, verdict.thresholds),
        findings=findings,
        rows=rows,
        by_name={row.name: row for row in rows},
        numbers={row.name: number for number, row in enumerate(rows, 1)},
        labels=Counter(row.label for row in explained).most_common(),
        filters=filters,
        tags=tags,
        cues=_cues(findings),
        contrasts=summary.contents.contrasts,
        confusions=confusions,
        matrix=_matrix(rows),
        caption=summary.contents.caption,
        common_notes=[note for note, count in notes.items() if count == len(explained)],
        maps=verdicts.trust_counts(rows),
        quantity=QUANTITIES[explained[0].task if explained else "classification"],
        inline=lambda path: pictures.data_url(summary.pictures[path], "png"),
        in_percent=numbers.percent,
    )
    return page.encode().replace(GALLERY, summary.gallery)


@cache
def _script() -> tuple[str, str]:
    """Return the page's script, and the policy under which no other one can run."""
    script = TEMPLATES.get_template("audit/script.js").render()
    digest = b64encode(sha256(script.encode()).digest()).decode()
    sources = f"img-src data: file:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return script, f"default-src 'none'; {sources}"


def _matrix(rows: list[Row]) -> dict[str, Counter[str]] | None:
    """Count the predictions for each true class, unless there are too many classes to show."""
    pairs = [(row.truth or "", row.predicted or "") for row in rows if row.correct is not None]
    labels = sorted({label for pair in pairs for label in pair})
    if len(labels) > LARGEST_MATRIX:
        return None
    matrix = {label: Counter[str]() for label in labels}
    for truth, predicted in pairs:
        matrix[truth][predicted] += 1
    return matrix


def _confusions_shown(rows: list[Row], findings: Findings) -> dict[tuple[str, str], str]:
    """Return the key of each confusion's filter, under its true and its predicted class."""
    confusions: list[Confusion] = findings.truth.confusions if findings.truth else []
    shown = confusions if _matrix(rows) else confusions[:MOST_CONFUSIONS]
    return {(each.truth, each.predicted): f"confusion-{n}" for n, each in enumerate(shown, 1)}


def _filters(
    rows: list[Row], findings: Findings, confusions: dict[tuple[str, str], str]
) -> dict[str, Filter]:
    filters = {
        "doubtful": Filter("Doubtful", {row.name for row in rows if row.doubts}),
        "failed": Filter("Not explained", {row.name for row in rows if row.error}),
        "wrong": Filter("Wrong predictions", {row.name for row in rows if row.correct is False}),
    }
    for kind, candidates in ("shortcut", findings.shortcuts), ("cue", findings.search.not_tested):
        for number, candidate in enumerate(candidates, 1):
            names = {each.name for each in candidate.images}
            filters[f"{kind}-{number}"] = Filter(f"With {kind} {number}", names)
    for number, group in enumerate(get_args(Group), 1):
        names = {row.name for row in rows if row.group == group}
        filters[f"group-{number}"] = Filter(group.capitalize(), names)
    for (truth, predicted), key in confusions.items():
        filters[key] = Filter(f"{truth} taken for {predicted}", set())
    for row in rows:
        if row.correct is False and (pair := (row.truth or "", row.predicted or "")) in confusions:
            filters[confusions[pair]].names.add(row.name)
    return filters


def _cues(findings: Findings) -> dict[str, list[Rectangle]]:
    """Return the boxes of the shortcuts and the untested cues in each image."""
    boxes: dict[str, list[Rectangle]] = defaultdict(list)
    for candidate in (*findings.shortcuts, *findings.search.not_tested):
        for each in candidate.images:
            boxes[each.name].append(each.box)
    return boxes
