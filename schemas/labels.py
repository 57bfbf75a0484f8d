"""A model's labels, in the forms in which people keep them."""

import json
import re
from typing import Any

from schemas.errors import Cause, SaliqError
from schemas.text import as_text

NUMBERED = re.compile(r"(\d{1,9})[\s:,;]+(.+)")


def in_order(labels: Any) -> Any:
    """A list for an object from index to label, or from label to index. Anything else stays."""
    if not isinstance(labels, dict):
        return labels
    if all(type(value) is int for value in labels.values()):
        labels = {index: label for label, index in labels.items()}
    by_index = {str(index): label for index, label in labels.items()}
    if missing := [n for n in range(len(labels)) if str(n) not in by_index]:
        raise ValueError(f"the indices must count up from 0, and {missing[0]} is missing")
    ordered = (by_index[str(n)] for n in range(len(labels)))
    # Keras pairs each label with its WordNet id.
    return [label[-1] if isinstance(label, list) and label else label for label in ordered]


def from_file(file: bytes | str) -> Any:
    """From JSON, or from text with a label on each line, perhaps after its index."""
    text = (file if isinstance(file, str) else as_text(file)).strip()
    if re.search(r"""^(\{|\[\s*["'\d\]])""", text, re.MULTILINE):
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise SaliqError(Cause.INVALID_REQUEST, f"labels: not valid JSON ({error}).") from None
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    numbered = {int(found[1]): found[2] for line in lines if (found := NUMBERED.fullmatch(line))}
    return numbered if sorted(numbered) == list(range(len(lines))) else lines
