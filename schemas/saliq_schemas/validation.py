"""pydantic's errors in saliq's own words, which say what to give. They never repeat a value."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

Error = Mapping[str, Any]

EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "list": "a list",
    "tuple": "a list",
    "dict": "a JSON object",
    "model": "a JSON object",
    "json": "valid JSON",
}
"""These are for a value of the wrong type, by the first word of the error's own type."""
BOUNDS = {
    "greater_than": "a number above {gt:,}",
    "greater_than_equal": "a number of at least {ge:,}",
    "less_than": "a number below {lt:,}",
    "less_than_equal": "a number of at most {le:,}",
    "string_too_long": "at most {max_length:,} characters",
    "string_too_short": "some text",
    "too_long": "no more than {max_length:,} of these",
    "too_short": "at least {min_length:,} of these",
}
SENTENCES = {
    "missing": "this is required",
    "extra_forbidden": "there is no such field, so check its spelling",
    "string_pattern_mismatch": "this does not have the right form",
}
UNION_MEMBER = re.compile(r"int|float|bool|str|[A-Z]\w+|constrained-\w+|.*\[.*")


def by_field(errors: Iterable[Error]) -> dict[str, str]:
    """Return one message for each field. An error that concerns no single field is under ""."""
    grouped: dict[str, list[Error]] = {}
    for error in errors:
        of_field = grouped.setdefault(_field(error), [])
        if not of_field or not _of_an_item(error):  # A list's first wrong item is enough.
            of_field.append(error)
    # A field that may have one of several types has an error for each. If one of them went
    # further into the value, that is the type which the user meant.
    inner = {field.rpartition(".")[0] for field in grouped} - {""}
    return {field: _message(its) for field, its in grouped.items() if field not in inner}


def _of_an_item(error: Error) -> bool:
    return any(isinstance(part, int) for part in error["loc"])


def _field(error: Error) -> str:
    parts = [str(part) for part in error["loc"] if not isinstance(part, int)]
    unknown = parts[-1:] if error["type"] == "extra_forbidden" else []
    known = [part for part in parts[: -1 if unknown else None] if not UNION_MEMBER.fullmatch(part)]
    # Text that was mistaken for a field's name may be long, or a secret.
    return ".".join(part for part in known + unknown if re.fullmatch(r"[\w-]{1,64}", part))


def _message(errors: list[Error]) -> str:
    for error in errors:
        if error["type"] == "value_error":  # These are in our own words already.
            return str(error["msg"]).removeprefix("Value error, ")
        if error["type"] == "missing" and error["loc"] and isinstance(error["loc"][-1], int):
            return "the list is too short"
        if error["type"] in SENTENCES:
            return SENTENCES[error["type"]]
    wanted = dict.fromkeys(filter(None, map(_wanted, errors)))
    return "give " + ", or ".join(wanted) if wanted else str(errors[0]["msg"])


def _wanted(error: Error) -> str | None:
    kind, context = error["type"], error.get("ctx", {})
    if kind in ("literal_error", "enum"):
        return str(context["expected"])
    if kind in BOUNDS:
        return BOUNDS[kind].format(**{name: _plain(value) for name, value in context.items()})
    return EXPECTED.get(kind.partition("_")[0])


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value
