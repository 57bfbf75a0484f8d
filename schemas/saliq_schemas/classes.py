"""Finding the class that a user named, or else those that they may have meant."""

import re
from difflib import get_close_matches

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.field_errors import Choice, field_error
from saliq_schemas.imagenet import kinds_of
from saliq_schemas.text import folded

MOST_CHOICES = 8
SIMILAR = 0.75
"""Spellings that are this alike are taken for a slip of the hand."""


def class_index(
    name: int | str, labels: list[str] | None, classes: int, field: str = "target"
) -> int:
    """Return the index for a label, one of a label's comma-separated synonyms, or an index.

    Text that is both a label and a number means the label. `field` is where the name was given.
    """
    if isinstance(name, str):
        found = matching_labels(name, labels or [])
        if len(found) == 1:
            return found[0]
        if found:
            raise _ambiguous(name[:200], found, labels or [], field)
        try:
            name = int(name)
        except ValueError:
            raise _unknown(str(name)[:200], labels or [], field) from None
    if not 0 <= name < classes:
        raise _refusal(f"There is no class {name}: give 0 to {classes - 1}, or a label.", field)
    return name


def synonyms(label: str) -> list[str]:
    """Return the names by which a user may ask for this label."""
    return [folded(part) for part in (label, *label.split(","))]


def matching_labels(name: str, labels: list[str]) -> list[int]:
    """Return the indices of the exact matches, or else of those that differ only in spelling."""
    exact = [index for index, label in enumerate(labels) if label == name]
    loose = folded(name)
    return exact or [index for index, label in enumerate(labels) if loose in synonyms(label)]


def _ambiguous(name: str, found: list[int], labels: list[str], field: str) -> SaliqError:
    choices = [
        Choice(index=index, label=labels[index], hint=_hint(index, found, labels))
        for index in found[:MOST_CHOICES]
    ]
    listed = "; ".join(f"{each.index} is {each.hint}" for each in choices)
    detail = f"{name!r} fits {len(found)} classes, so give the index of yours: {listed}."
    return _refusal(detail, field, choices)


def _hint(index: int, namesakes: list[int], labels: list[str]) -> str:
    """Tell a class from its namesakes by its kind, its whole label, or else its neighbours."""
    others = [each for each in namesakes if each != index]
    kind = kinds_of(index, labels)[:1]
    if kind and all(kinds_of(each, labels)[:1] != kind for each in others):
        return f"the {kind[0]}"
    if all(labels[each] != labels[index] for each in others):
        return repr(labels[index][:200])
    beside = [labels[each] for each in (index - 1, index + 1) if 0 <= each < len(labels)]
    return "listed beside " + " and ".join(repr(_short(label)) for label in beside)


def _unknown(name: str, labels: list[str], field: str) -> SaliqError:
    if not labels:
        detail = f"The model has no labels, so {name!r} is unknown: give a class index."
        return _refusal(detail, field)
    found = _related(folded(name), labels) or _misspelt(folded(name), labels)
    if not found:
        detail = f"The model has no class {name!r}: give one of its labels or an index."
        return _refusal(detail, field)
    choices = [Choice(index=index, label=labels[index]) for index in found[:MOST_CHOICES]]
    listed = ", ".join(f"{_short(each.label)!r} ({each.index})" for each in choices)
    more = f", or another of the {len(found)} like them" if found[MOST_CHOICES:] else ""
    return _refusal(
        f"The model has no class {name!r}. Did you mean {listed}{more}?", field, choices
    )


def _related(name: str, labels: list[str]) -> list[int]:
    """Return the classes that are of this kind, or else those that have these words in a name.

    A name that ends in the words comes first, since a "tiger cat" is a cat and a "cat flap" is not.
    """
    for words in dict.fromkeys([_words(name), _words(name).removesuffix("s")]):
        names = [[f" {_words(each)} " for each in synonyms(label)] for label in labels]
        having = [n for n, its in enumerate(names) if any(f" {words} " in each for each in its)]
        having.sort(key=lambda n: not any(each.endswith(f" {words} ") for each in names[n]))
        of_kind = [n for n in range(len(labels)) if words in kinds_of(n, labels)]
        if words and (of_kind or having):
            return of_kind or having
    return []


def _misspelt(name: str, labels: list[str]) -> list[int]:
    """Return the classes with a name that is spelt much like this, or else that begins with it."""
    known = {each: index for index, label in enumerate(labels) for each in synonyms(label)}
    as_long = [each for each in known if abs(len(each) - len(name)) <= 1]
    close = get_close_matches(name, as_long, cutoff=SIMILAR)
    begun = [each for each in known if name and each.startswith(name)]
    return list(dict.fromkeys(known[each] for each in close or begun))


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text))


def _short(label: str) -> str:
    return label.partition(",")[0][:200]


def _refusal(detail: str, field: str, choices: list[Choice] | None = None) -> SaliqError:
    return SaliqError(Cause.UNKNOWN_CLASS, detail, [field_error(field, detail, choices)])
