"""A text file with a label on each line, perhaps with its index before or after it.

A number beside a label may be its index ("3 blue") or a part of its name ("7 up"). Only the whole
file can tell: indices count up from 0, in any order. Numbers that nearly do are refused.
"""

import re
from typing import NamedTuple

INDEX = r"""["']?(\d{1,9})(?:\.0)?["']?"""
DELIMITED = re.compile(rf"^{INDEX} *[,;:\t=|]"), re.compile(rf"[,;:\t=|] *{INDEX}$")
SPACED = re.compile(rf"^{INDEX}(?:[.)]\s|\s-\s|[\s,;:]+)"), re.compile(rf"\s{INDEX}$")
"""Each pair finds an index before the label, and one after it."""
INNER = re.compile(rf"[,;\t] *{INDEX} *[,;\t]")
PADDING = ",;\t "
"""A spreadsheet pads rows with empty cells."""
COLUMN_NAME = re.compile(
    r"index|idx|id|(class|label|category)?[ _]?names?|labels?|class(es)?", re.I
)
DELIMITER = re.compile(r"[,;\t]")
WAY_ON = "If the numbers belong to the labels, give the labels as a JSON list"


class Row(NamedTuple):
    line: int
    number: int
    label: str


def from_rows(text: str) -> list[str]:
    """Return the labels, or raise a ValueError that names the line where the file is ambiguous."""
    lines = {n: line.strip() for n, line in enumerate(text.splitlines(), 1) if line.strip()}
    filled = {n: cells for n, line in lines.items() if (cells := line.strip(PADDING))}
    if not filled:
        raise ValueError("the file is empty")
    return _indexed(filled) or _in_line_order(lines)


def _indexed(lines: dict[int, str]) -> list[str] | None:
    """Try each place for the index. A fault is raised only if no place fits."""
    readings, faults = {}, []
    for pattern in (*DELIMITED, *SPACED):
        try:
            if labels := _by_index(lines, pattern):
                readings[pattern] = labels
        except ValueError as fault:
            faults.append(fault)
    before, after = map(readings.get, DELIMITED)
    if before and after and before != after:
        raise ValueError("both the first and the last column could be the index. Keep one")
    if readings:
        return next(iter(readings.values()))
    if faults:
        raise faults[0]
    inner = {int(found[1]): n for n, line in lines.items() if (found := INNER.search(line))}
    if 0 in inner and len(inner) > len(lines) / 2:
        raise ValueError(f"line {inner[0]} has more columns than an index and a label. {WAY_ON}")
    return None


def _by_index(lines: dict[int, str], pattern: re.Pattern[str]) -> list[str] | None:
    """Return None if the numbers that the pattern finds are not meant as indices."""
    rows = [
        Row(n, int(found[1]), _unquoted(pattern.sub("", line).strip(PADDING)))
        for n, line in lines.items()
        if (found := pattern.search(line))
    ]
    if not rows:
        return None
    above = [n for n in lines if n < rows[0].line]
    titled = pattern in DELIMITED and len(rows) > 1
    header = above if titled or (above and _names_columns(lines[above[-1]])) else []
    unnumbered = sorted(lines.keys() - {row.line for row in rows} - set(header))
    if len(unnumbered) >= len(rows) or len(header) > len(rows) + 2:
        return None
    if pattern in SPACED and not _look_like_indices(rows, everywhere=not unnumbered):
        return None
    if unnumbered:
        raise ValueError(f"line {unnumbered[0]} lacks an index or a label. {WAY_ON}")
    if header and _names_columns(lines[header[-1]]) and len(DELIMITER.split(lines[header[-1]])) > 2:
        raise ValueError(f"line {header[-1]} names more columns than an index and a label")
    _require_counting(rows)
    return [row.label for row in sorted(rows, key=lambda row: row.number)]


def _look_like_indices(rows: list[Row], *, everywhere: bool) -> bool:
    """Say whether the numbers are indices.

    Those of "grade 0, grade 1", "1 star, 2 stars, 3 stars" and "Boeing 747" are not.
    """
    numbers, names = sorted(row.number for row in rows), {row.label for row in rows}
    if len(names) == 1 and len(rows) > 1:
        return False
    if numbers == list(range(len(rows))):
        return True
    if len(rows) > 2 and len(names) <= (len(rows) + 1) / 2:
        return False
    return numbers[0] == 0 or (everywhere and numbers[-1] <= 2 * len(rows))


def _require_counting(rows: list[Row]) -> None:
    seen: dict[int, int] = {}
    for row in rows:
        if not row.label:
            raise ValueError(f"line {row.line} has no label")
        first = seen.setdefault(row.number, row.line)
        if first != row.line:
            raise ValueError(
                f"line {row.line} repeats the index {row.number} of line {first}. {WAY_ON}"
            )
    for expected, number in enumerate(sorted(seen)):
        if number != expected:
            raise ValueError(
                f"the indices must count up from 0, but line {seen[number]} has {number} "
                f"and {expected} is missing. {WAY_ON}"
            )


def _in_line_order(lines: dict[int, str]) -> list[str]:
    """A blank line names no class. If one was meant to, the model's check finds too few labels."""
    labels = [_unquoted(line.rstrip(PADDING) or line) for line in lines.values()]
    if len(labels) == 1 and DELIMITER.search(labels[0]):
        raise ValueError(
            f"line {min(lines)} could be one label or several. "
            "Put each label on a line of its own, or give a JSON list"
        )
    has_header = len(labels) > 2 and COLUMN_NAME.fullmatch(labels[0])
    return labels[1:] if has_header else labels


def _names_columns(line: str) -> bool:
    return any(map(COLUMN_NAME.fullmatch, re.split(r"[\W_]+", line)))


def _unquoted(cell: str) -> str:
    """A quote inside a quoted cell is doubled."""
    cell = cell.strip()
    quote, inner = cell[:1], cell[1:-1]
    quoted = len(cell) > 1 and quote in "\"'" and cell.endswith(quote)
    if quoted and quote not in inner.replace(2 * quote, ""):
        return inner.replace(2 * quote, quote).strip()
    return cell
