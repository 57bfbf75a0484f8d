"""JSON that a user typed."""

import json
from typing import Any

from schemas.errors import Cause, SaliqError


def parse_object(text: str | bytes, name: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
        json.dumps(value, ensure_ascii=False).encode()  # Half a surrogate pair cannot be stored.
    except (ValueError, RecursionError) as error:
        raise SaliqError(Cause.INVALID_REQUEST, f"{name}: not valid JSON ({error}).") from None
    if not isinstance(value, dict):
        raise SaliqError(Cause.INVALID_REQUEST, f"{name}: a JSON object is needed.")
    return value
