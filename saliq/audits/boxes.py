"""The table of boxes, as spreadsheets save it."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from saliq.audits.tables import Table
from saliq_schemas.checks import Box

SIZES, CORNERS = ("x", "y", "width", "height"), ("xmin", "ymin", "xmax", "ymax")
NEEDED = (
    f"a CSV table is needed, with one column each for file and {', '.join(SIZES)} "
    f"(or {', '.join(CORNERS)}), or a COCO file whose name ends in .json."
)


def read_boxes(path: Path) -> dict[str, list[Box]]:
    """Return the boxes of each file, under its name as the table gives it."""
    table = Table(path, _columns, NEEDED)
    boxes: dict[str, list[Box]] = defaultdict(list)
    for number, name, cells in table:
        try:
            x, y, width, height = (_number(cell, table.separator) for cell in cells)
            if tuple(table.columns) == CORNERS:
                width, height = width - x, height - y
            boxes[name].append(checked_box(x, y, width, height))
        except ValueError as error:
            raise table.refuse(f"row {number}: {error}.") from None
    if not boxes:
        raise table.refuse("it has no boxes.")
    return boxes


def checked_box(x: float, y: float, width: float, height: float) -> Box:
    if min(width, height) <= 0:
        raise ValueError("the box is empty")
    if max(x, y, width, height) <= 1 and min(width, height) < 1:
        raise ValueError("the box must be in pixels, not in shares of the image")
    return x, y, width, height


def _columns(header: list[str]) -> list[str]:
    """Return the box's columns. Beside corners, width and height are the image's."""
    boxes = [each for each in (CORNERS, SIZES) if all(header.count(column) == 1 for column in each)]
    return list(boxes[0]) if boxes else []


def _number(cell: str, separator: str) -> float:
    digits = re.sub(r"\s", "", unicodedata.normalize("NFKC", cell))
    if grouped := re.fullmatch(r"(-?[1-9]\d?)([.,])(\d{3})([.,]\d*)?", digits):
        if grouped[4] and grouped[4][0] != grouped[2]:
            digits = grouped[1] + grouped[3] + grouped[4]
        elif grouped[2] == "," or separator == ";":
            mark = "comma" if grouped[2] == "," else "point"
            raise ValueError(f"the {mark} in {cell} could mark thousands or decimals")
    with suppress(ValueError):
        if abs(number := float(digits.replace(",", "."))) <= 1e6:
            return number
    raise ValueError(f"{cell!r} is not a number of pixels")
