"""An audit's predictions beside the true labels."""

from collections import Counter
from collections.abc import Mapping
from statistics import NormalDist
from typing import get_args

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


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """Return the 95% interval for a share. SciPy's would add a second to the API's start."""
    z = NormalDist().inv_cdf(0.975)
    middle = (count + z**2 / 2) / (total + z**2)
    half = z * (count * (total - count) / total + z**2 / 4) ** 0.5 / (total + z**2)
    return max(0.0, middle - half), min(1.0, middle + half)
