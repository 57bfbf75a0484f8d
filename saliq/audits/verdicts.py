"""An audit's line for each image, and its verdict.

What was not checked counts against an audit, and a doubt outlives the evidence for it. So no
verdict improves because an image or an explanation went away.
"""

from collections import Counter
from dataclasses import dataclass

from saliq.rendering.numbers import counted, percent
from saliq_schemas.audits import Audit, History, Observation, Row, Thresholds, Verdict
from saliq_schemas.findings import Findings, Group

TAKEN_OUT = "It was taken out of the audit."
LEFT_BEHIND = "an earlier version of the method made this map, so explain the image again"
"""Maps of two versions cannot be held to one limit. This doubts the older ones among newer."""
IN_WORDS = {
    True: "The audit passes.",
    False: "The audit does not pass.",
    None: "No limit was set, so there is no verdict.",
}


@dataclass(frozen=True)
class Outcome:
    """All that is known under one name."""

    row: Row
    observation: Observation | None
    """This is the present image's observation, if it has been explained."""
    history: History


@dataclass(frozen=True)
class Check:
    """How an audit has fared against one limit."""

    passed: bool
    sentence: str


def rows(outcomes: list[Outcome], thresholds: Thresholds) -> list[Row]:
    with_regions = any(each.history.had_region or each.row.outside is not None for each in outcomes)
    limit = thresholds.outside_limit if with_regions else thresholds.max_outside
    names = [each.row.name for each in outcomes]
    judged = [_judged(each, limit) for each in outcomes if not _listed_since(each, names)]
    if any(not row.error and not row.outdated for row in judged):
        for row in judged:
            row.doubts += [LEFT_BEHIND] if row.outdated else []
    return judged


def _listed_since(outcome: Outcome, names: list[str]) -> bool:
    """A folder that could not be read needs no row once its files have their own."""
    folder = outcome.row.name
    if not folder.endswith("/") or outcome.row.error != TAKEN_OUT or outcome.history.findings:
        return False
    return any(name != folder and name.startswith(folder) for name in names)


def _judged(outcome: Outcome, max_outside: float | None) -> Row:
    """Only a new explanation of the very same image answers an earlier doubt."""
    row, present = outcome.row, outcome.observation
    doubts, notes = _doubts(present, max_outside) if present else [], list(row.notes)
    for earlier in outcome.history.findings:
        if earlier.image_sha256 != row.image_sha256:
            doubts += [f"earlier under this name, {each}" for each in _doubts(earlier, max_outside)]
        elif earlier.outside not in (None, row.outside):
            notes.append(f"With an earlier region or map, {earlier.outside:.0%} was outside.")
    judged = {"doubts": list(dict.fromkeys(doubts)), "notes": notes}
    return row.model_copy(update=judged | {"group": _group(row, max_outside)})


def _group(row: Row, max_outside: float | None) -> Group | None:
    if row.correct is None or row.outside is None or max_outside is None:
        return None
    if row.outside <= max_outside:
        return "right, for the right reason" if row.correct else "wrong, for the right reason"
    return "right, for the wrong reason" if row.correct else "wrong, for the wrong reason"


def _doubts(observation: Observation, max_outside: float | None) -> list[str]:
    """`max_outside` is None in an audit that does not ask where the model looks."""
    doubts = []
    if max_outside is not None:
        if observation.outside is None:
            doubts.append("the map was not checked against an expected region")
        elif observation.outside > max_outside:
            doubts.append(
                f"{observation.outside:.0%} of the saliency is outside the expected region"
            )
    return doubts + observation.doubts


def doubtful_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda r: (-len(r.doubts), not r.error, -(r.outside or 0), r.name))


def trust_counts(rows: list[Row]) -> str:
    """Say how many maps got each verdict, as in "3 reliable, 1 weak"."""
    counts = Counter[str](row.trust or "not rated" for row in rows if not row.error)
    order = "reliable", "weak", "unreliable", "not rated"
    return ", ".join(f"{counts[each]} {each}" for each in order if counts[each]) or "none"


def checks(rows: list[Row], findings: Findings, limits: Thresholds) -> list[Check]:
    """A row with both an error and a doubt counts against both shares."""
    doubtful, failed = sum(bool(r.doubts) for r in rows), sum(bool(r.error) for r in rows)
    sound = sum(not r.doubts and not r.error for r in rows)
    if failed == len(rows):
        return [Check(False, "No image was explained, so the audit has shown nothing.")]
    made = []
    if limits.max_shortcuts is not None:
        made.append(_check_shortcuts(findings, limits.max_shortcuts))
    if limits.max_doubtful is not None:
        made.append(_check_share("Doubtful", doubtful, doubtful + sound, limits.max_doubtful))
    if limits.failed_limit is not None:
        made.append(_check_share("Not explained", failed, len(rows), limits.failed_limit))
    return made


def _check_shortcuts(findings: Findings, limit: int) -> Check:
    found = len(findings.shortcuts)
    if found <= limit and not findings.search.complete:
        return Check(False, f"Shortcuts: the limit of {limit} could not be checked.")
    return Check(found <= limit, f"Shortcuts: {found} found, and the limit is {limit}.")


def _check_share(title: str, count: int, total: int, limit: float) -> Check:
    images = f"{count:,} of {counted(total, 'image')}"
    return Check(count / total <= limit, f"{title}: {images}, and the limit is {percent(limit)}.")


def verdict(audit: Audit, rows: list[Row], findings: Findings, thresholds: Thresholds) -> Verdict:
    made = checks(rows, findings, thresholds)
    return Verdict(
        audit=audit.model_copy(update={"images": len(rows)}),
        thresholds=thresholds,
        doubtful=sum(bool(row.doubts) for row in rows),
        failed=sum(bool(row.error) for row in rows),
        shortcuts=None if thresholds.max_shortcuts is None else len(findings.shortcuts),
        passed=all(check.passed for check in made) if made else None,
    )
