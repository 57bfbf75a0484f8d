"""The table of boxes, as spreadsheets save it."""

import csv
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from io import StringIO
from pathlib import Path

from saliq_schemas.checks import Box
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.text import as_text

NAMES = "file", "filename", "image", "name", "path"
SIZES, CORNERS = ("x", "y", "width", "height"), ("xmin", "ymin", "xmax", "ymax")
TITLE_ROWS = 20


def read_boxes(path: Path) -> dict[str, list[Box]]:
    """Return the boxes of each file, under its name as the table gives it."""

    def refuse(detail: str) -> SaliqError:
        return SaliqError(Cause.INVALID_REQUEST, f"{path.name}: {detail}")

    lines = list(StringIO(as_text(path.read_bytes()), newline=""))
    headers = (
        (n, s, _header(line, s)) for n, line in enumerate(lines[:TITLE_ROWS]) for s in ",;\t"
    )
    if not (found := next((each for each in headers if _columns(each[2])), None)):
        wanted = f"file and {', '.join(SIZES)} (or {', '.join(CORNERS)})"
        raise refuse(
            f"a CSV table is needed, with one column each for {wanted}, "
            "or a COCO file whose name ends in .json."
        )
    start, separator, header = found
    name, *columns = _columns(header)
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    boxes: dict[str, list[Box]] = defaultdict(list)
    for cells in filter(lambda cells: "".join(cells).strip(), reader):
        row = dict(zip(header, cells, strict=False))
        try:
            if "".join(cells[len(header) :]).strip():
                raise ValueError("it has more cells than the header")
            x, y, width, height = (_number(row.get(column, ""), separator) for column in columns)
            if tuple(columns) == CORNERS:
                width, height = width - x, height - y
            boxes[row.get(name, "")].append(checked_box(x, y, width, height))
        except ValueError as error:
            raise refuse(f"row {start + 1 + reader.line_num}: {error}.") from None
    if not boxes:
        raise refuse("it has no boxes.")
    return boxes


def checked_box(x: float, y: float, width: float, height: float) -> Box:
    if min(width, height) <= 0:
        raise ValueError("the box is empty")
    if max(x, y, width, height) <= 1 and min(width, height) < 1:
        raise ValueError("the box must be in pixels, not in shares of the image")
    return x, y, width, height


def _header(line: str, separator: str) -> list[str]:
    return [
        re.sub(r"[\W_]", "", cell).lower() for cell in next(csv.reader([line], delimiter=separator))
    ]


def _columns(header: list[str]) -> list[str]:
    """Return the file's column and the box's. Beside corners, width and height are the image's."""
    name = [each for each in NAMES if header.count(each) == 1][:1]
    boxes = [each for each in (CORNERS, SIZES) if all(header.count(column) == 1 for column in each)]
    return [*name, *boxes[0]] if name and boxes else []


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
