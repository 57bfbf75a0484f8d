"""The images' true labels, from the names of their folders or from a table."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from saliq.audits.inputs import Case, Folder, Names
from saliq.audits.tables import Table
from saliq_schemas.classes import class_index, matching_labels
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import FullSpec

FOLDERS = "folders"
LABEL_COLUMNS = {"label", "class", "truth", "truelabel", "trueclass", "groundtruth", "category"}
NEEDED = "a CSV table is needed, with one column each for file and label."


@dataclass(frozen=True)
class Label:
    text: str
    place: str
    """This says where the label stands, for a message."""


def read_labels(
    truth: str | os.PathLike[str], cases: list[Case], folder: Folder
) -> dict[str, Label]:
    """Return the label of each image that has one, under the image's name."""
    if not isinstance(truth, str | os.PathLike):
        raise _refuse(f'truth: give "{FOLDERS}", or the path of a CSV table.')
    if truth == FOLDERS:
        return _from_folders(cases, folder)
    if not Path(truth).is_file():
        raise _refuse(f"truth: give '{FOLDERS}' or a CSV table. There is no file {str(truth)!r}.")
    return _from_table(Path(truth), cases, folder)


def true_classes(labels: Mapping[str, Label], spec: FullSpec) -> dict[str, int]:
    """Return the index of each image's class, or refuse the first label that is no one class."""
    indices: dict[str, int] = {}
    for label in labels.values():
        if label.text not in indices:
            indices[label.text] = true_class(label.text, spec, label.place)
    return {name: indices[label.text] for name, label in labels.items()}


def true_class(label: int | str, spec: FullSpec, place: str = "truth") -> int:
    if not spec.classifies:
        raise _refuse(
            f"truth: true labels are for a classifier, and this model is for {spec.task}."
        )
    if spec.classes is None:
        raise _refuse("truth: the endpoint lists only its top classes, so state all its labels.")
    if spec.keeps_labels and not str(label).isdecimal():
        raise _refuse(f"{place}: a gate keeps its labels to itself, so give each class's index.")
    if isinstance(label, str) and not matching_labels(label, spec.labels or []):
        # A folder's name has underscores for spaces, and pandas may write class 3 as 3.0.
        number = re.fullmatch(r"0*(\d+)(\.0+)?", label)
        label = number[1] if number else label.replace("_", " ")
    try:
        return class_index(label, spec.labels, spec.classes)
    except SaliqError as error:
        raise SaliqError(error.cause, f"{place}: {error}") from None


def _from_folders(cases: list[Case], folder: Folder) -> dict[str, Label]:
    """As in torchvision's ImageFolder, it is the outermost folder that counts."""
    outermost = {case.name: case.name.partition("/")[0] for case in cases if "/" in case.name}
    if not outermost:
        raise _refuse(f"truth: {folder} needs a folder for each class, and has none.")
    return {name: Label(text, f"The folder {text!r}") for name, text in outermost.items()}


def _from_table(path: Path, cases: list[Case], folder: Folder) -> dict[str, Label]:
    """A table may cover more images than are audited, as long as it covers all of those."""
    table = Table(path, lambda header: [c for c in header if c in LABEL_COLUMNS], NEEDED)
    if len(table.columns) > 1:
        raise table.refuse(f"the labels could be in {' or '.join(table.columns)}. Keep only one.")
    names, labels, stray = Names(cases, folder), dict[str, Label](), None
    for number, name, (cell,) in table:
        found = names.find(name, path.name) or names.find_ending(name, path.name)
        if not found:
            stray = stray or f"row {number}: {name!r} names no image in {folder}"
            continue
        label = Label(cell.strip(), f"{path.name}: row {number}")
        if (first := labels.setdefault(found[0].name, label)).text != label.text:
            both = f"{first.text!r} and {label.text!r}"
            raise table.refuse(f"row {number}: {found[0].name!r} has two labels, {both}.")
    if stray and (missing := [case.name for case in cases if case.name not in labels]):
        raise table.refuse(f"{stray}, and no row names {missing[0]!r}.")
    if not any(label.text for label in labels.values()):
        raise table.refuse("it has no labels.")
    return {name: label for name, label in labels.items() if label.text}


def _refuse(detail: str) -> SaliqError:
    return SaliqError(Cause.INVALID_REQUEST, detail)
