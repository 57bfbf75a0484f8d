"""A CSV table with a row for each image, as spreadsheets save it."""

import csv
import re
from collections.abc import Callable, Iterator
from io import StringIO
from pathlib import Path

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.text import as_text

NAMES = "file", "filename", "image", "name", "path", "filepath", "imagepath", "imagename", "imageid"
TITLE_ROWS = 20


class Table:
    def __init__(self, path: Path, wanted: Callable[[list[str]], list[str]], needed: str) -> None:
        """Find the header, or else refuse the file with the words `needed`.

        `wanted` gets a line's cells as plain lower-case words. If that line is the header, it
        returns the columns to read beside the file's name.
        """
        self._path = path
        self._lines = list(StringIO(as_text(path.read_bytes()), newline=""))
        for number, line in enumerate(self._lines[:TITLE_ROWS], 1):
            for separator in ",;\t":
                header = _words(line, separator)
                names = [each for each in NAMES if header.count(each) == 1]
                if names and (columns := wanted(header)):
                    self.separator, self.columns = separator, columns
                    self._start, self._header, self._name = number, header, names[0]
                    return
        raise self.refuse(needed)

    def __iter__(self) -> Iterator[tuple[int, str, list[str]]]:
        """Yield each row's number, its file's name and its cells of the `columns`."""
        for number, cells in self._rows():
            if "".join(cells[len(self._header) :]).strip():
                raise self.refuse(f"row {number}: it has more cells than the header.")
            row = dict(zip(self._header, cells, strict=False))
            yield number, row.get(self._name, ""), [row.get(each, "") for each in self.columns]

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the number and the cells of each row that is not blank."""
        lines, number = self._lines[self._start :], self._start
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        try:
            for cells in reader:
                number = self._start + reader.line_num
                if "".join(cells).strip():
                    yield number, cells
        except csv.Error:
            detail = "a cell is too long. Is a quotation mark left open?"
            raise self.refuse(f"row {number + 1}: {detail}") from None

    def refuse(self, detail: str) -> SaliqError:
        return SaliqError(Cause.INVALID_REQUEST, f"{self._path.name}: {detail}")


def _words(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator))
    except csv.Error:  # It has a longer cell than any header, as a line of JSON may.
        return []
    return [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
