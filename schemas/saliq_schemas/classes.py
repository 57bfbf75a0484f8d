"""Finding the class that a user named."""

from difflib import get_close_matches

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.text import folded


def class_index(name: int | str, labels: list[str] | None, classes: int) -> int:
    """Return the index for a label, one of a label's comma-separated synonyms, or an index.

    Text that is both a label and a number means the label.
    """
    if isinstance(name, str):
        found = matching_labels(name, labels or [])
        if len(found) == 1:
            return found[0]
        if found:
            raise SaliqError(
                Cause.UNKNOWN_CLASS, f"{name!r} fits classes {found}: give one of these indices."
            )
        try:
            name = int(name)
        except ValueError:
            raise SaliqError(Cause.UNKNOWN_CLASS, _no_label(str(name), labels)) from None
    if not 0 <= name < classes:
        raise SaliqError(
            Cause.UNKNOWN_CLASS, f"There is no class {name}: give 0 to {classes - 1}, or a label."
        )
    return name


def synonyms(label: str) -> list[str]:
    return [folded(part) for part in (label, *label.split(","))]


def matching_labels(name: str, labels: list[str]) -> list[int]:
    """Return the indices of the exact matches, or else of those that differ only in spelling."""
    exact = [index for index, label in enumerate(labels) if label == name]
    loose = folded(name)
    return exact or [index for index, label in enumerate(labels) if loose in synonyms(label)]


def _no_label(name: str, labels: list[str] | None) -> str:
    if not labels:
        return f"The model has no labels, so {name!r} is unknown: give a class index."
    known = {synonym for label in labels for synonym in synonyms(label)}
    close = get_close_matches(name[:200].casefold(), sorted(known))
    hint = f" Close labels: {', '.join(map(repr, close))}." if close else ""
    return f"The model has no class {name[:200]!r}: give one of its labels or an index.{hint}"
