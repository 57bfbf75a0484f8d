"""Text that a user typed or saved."""

import json
import re
from base64 import urlsafe_b64decode
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

from charset_normalizer import from_bytes
from pydantic_core import from_json

from saliq_schemas.errors import Cause, SaliqError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""These characters steer a terminal, break a line, reorder text or cannot be encoded."""


def as_text(file: bytes) -> str:
    """Decode a file. The result is empty if it is not text."""
    return str(from_bytes(file, cp_isolation=ENCODINGS).best() or "")


def folded(text: str) -> str:
    """Return the text as it is compared: without its letter case, or how its accents were saved."""
    return normalize("NFKC", text).strip().casefold()


def for_a_terminal(lines: Iterable[str]) -> str:
    """Join lines that may hold a name or a label, with their unprintable characters escaped."""
    return "\n".join(UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line) for line in lines)


def from_base64(text: Any, name: str) -> bytes:
    """Decode either alphabet, with or without padding, line breaks and a `data:` prefix."""
    try:
        return urlsafe_b64decode(text.rpartition(",")[2] + "==")
    except (AttributeError, ValueError):
        raise SaliqError(Cause.INVALID_REQUEST, f"{name}: a base64 string is needed.") from None


def parse_object(text: str | bytes, name: str) -> dict[str, Any]:
    try:
        if isinstance(text, bytes) and (encoding := json.detect_encoding(text)) != "utf-8":
            text = text.decode(encoding)
        # Unlike `json`, this parser refuses half a surrogate pair, which could not be stored.
        value = from_json(text.encode() if isinstance(text, str) else text)
    except ValueError as error:
        raise SaliqError(Cause.INVALID_REQUEST, f"{name}: not valid JSON ({error}).") from None
    if not isinstance(value, dict):
        raise SaliqError(Cause.INVALID_REQUEST, f"{name}: a JSON object is needed.")
    return value
