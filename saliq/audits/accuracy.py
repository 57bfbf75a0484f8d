"""An audit's predictions beside the true labels."""

from collections import Counter
from collections.abc import Mapping
from typing import get_args

from saliq.audits.intervals import wilson_interval
from saliq.audits.summary import Contrast
from saliq_schemas.audits import Row
from saliq_schemas.findings import Confusion, Group, Mistake, Truth


def truth_of(rows: list[Row], contrasts: Mapping[str, Contrast]) -> Truth | None:
    """Sum up the rows that have both a prediction and a true label, if there are any."""
    if not (labelled := [row for row in rows if row.correct is not None]):
        return None
    errors = [
        Mistake(
            name=row.name,
            truth=row.truth or "",
            predicted=row.predicted or "",
            contrast=contrasts[row.name].folder,
            note=contrasts[row.name].note,
        )
        for row in labelled
        if not row.correct
    ]
    errors.sort(key=lambda error: error.name)
    pairs = Counter((error.truth, error.predicted) for error in errors)
    groups = Counter(row.group for row in labelled if row.group)
    correct = len(labelled) - len(errors)
    return Truth(
        labelled=len(labelled),
        correct=correct,
        accuracy=correct / len(labelled),
        interval=wilson_interval(correct, len(labelled)),
        confusions=[Confusion(truth=t, predicted=p, images=n) for (t, p), n in pairs.most_common()],
        errors=errors,
        groups={group: groups[group] for group in get_args(Group)} if groups else None,
    )
