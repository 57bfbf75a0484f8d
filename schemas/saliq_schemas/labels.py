"""A model's labels, in the forms in which people keep them."""

import ast
import json
import re
from collections.abc import Iterable
from typing import Any

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.label_rows import from_rows
from saliq_schemas.text import as_text

MOST_BYTES = 8 * 2**20
STRUCTURED = re.compile(r"""^(\{|\[\s*["'\d\]])""", re.MULTILINE)
BINARY = re.compile(r"[\x00-\x08\x0e-\x1f\ufffd]")


def in_order(labels: Any) -> Any:
    """Turn an object from index to label, or the reverse, into a list. Anything else stays."""
    return _from_pairs(list(labels.items())) if isinstance(labels, dict) else labels


def from_file(file: bytes | str, name: str = "labels") -> list[str]:
    """Read JSON, a Python literal, or text with a label on each line. Errors begin with `name`."""
    try:
        text = _text(file)
        if STRUCTURED.search(text.lstrip()):
            return _from_structure(text.strip())
        return from_rows(text)
    except ValueError as error:
        raise SaliqError(Cause.INVALID_REQUEST, f"{name}: {error}.") from None


def _text(file: bytes | str) -> str:
    if len(file) > MOST_BYTES:
        raise ValueError(f"the file may have {MOST_BYTES >> 20} MiB at most")
    text = file if isinstance(file, str) else as_text(file)
    undecodable = not text and len(file.strip()) > len("\ufeff".encode())
    if undecodable or BINARY.search(text):
        raise ValueError("the file cannot be read as text. Save it as UTF-8")
    return text.removeprefix("\ufeff")


def _from_structure(text: str) -> list[str]:
    try:
        labels = json.loads(text, object_pairs_hook=_from_pairs)
    except (json.JSONDecodeError, RecursionError) as error:
        try:
            labels = _from_literal(text)
        except (SyntaxError, TypeError, RecursionError, MemoryError):
            raise ValueError(f"not valid JSON ({error})") from None
    if not labels:
        raise ValueError("the file is empty")
    for index, label in enumerate(labels):
        if type(label) not in (str, int):
            raise ValueError(f"the label at index {index} is not text")
    return list(map(str, labels))


def _from_literal(text: str) -> list[Any]:
    """Python prints a dict or a list like this. A dict's items are read singly, to see repeats."""
    match ast.parse(text, mode="eval").body:
        case ast.Dict(keys, values):
            return _from_pairs(list(zip(_constants(keys), _constants(values), strict=True)))
        case ast.List(items):
            return _constants(items)
    raise SyntaxError


def _constants(nodes: Iterable[Any]) -> list[Any]:
    try:
        return [ast.literal_eval(node) for node in nodes]
    except ValueError:
        raise SyntaxError from None


def _from_pairs(pairs: list[tuple[Any, Any]]) -> list[Any]:
    if all(type(value) is int for _, value in pairs):
        pairs = [(index, label) for label, index in pairs]
    by_index = {str(index): label for index, label in pairs}
    if missing := [n for n in range(len(pairs)) if str(n) not in by_index]:
        raise ValueError(f"the indices must count up from 0, and {missing[0]} is missing")
    ordered = (by_index[str(n)] for n in range(len(pairs)))
    # Keras pairs each label with its WordNet id.
    return [label[-1] if isinstance(label, list | tuple) and label else label for label in ordered]
