"""Which field a refusal concerns, and its words for a person who sees a form and not the API."""

import re

from pydantic import BaseModel, Field

from saliq_schemas.base import omitted_if_none

SPEC_FIELD = re.compile(r"\b(?P<article>(?:[Tt]his|the|no|Its) )?spec\.(?P<name>[a-z_]+)")
IN_WORDS = {
    "preprocess": "normalisation",
    "labels": "list of labels",
    "size": "input size",
    "resize": "way of resizing",
    "output": "kind of output",
    "output_name": "output's name",
    "input_name": "input's name",
    "file": "file's name",
    "decoder": "layout of the outputs",
}
"""The spec's other fields have names that a person can read as they are."""


class Choice(BaseModel):
    """A class that the user may have meant."""

    index: int
    label: str
    hint: str | None = omitted_if_none(description="What tells it from a class of the same name.")


class FieldError(BaseModel):
    """What is wrong with one field, in words that a page can show beside its own control."""

    field: str = Field(description="Its name in the request, such as `spec.preprocess`.")
    detail: str
    choices: list[Choice] | None = omitted_if_none()


def field_error(field: str, text: str, choices: list[Choice] | None = None) -> FieldError:
    """Return the text as sentences that do not use the API's names for the spec's fields."""

    def in_words(found: re.Match[str]) -> str:
        name = found["name"]
        return (found["article"] or "the ") + IN_WORDS.get(name, name.replace("_", " "))

    text = SPEC_FIELD.sub(in_words, text)
    detail = text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")
    return FieldError(field=field, detail=detail, choices=choices or None)


def named_in(message: str) -> FieldError | None:
    """Return the field that a message begins with, or else the spec's field that it asks for.

    All of saliq's messages name a field in one of these two ways: "box: it lies outside the
    image." and "The model does not state its input size. Give spec.size: [height, width]."
    """
    if begins := re.match(r"([a-z_]+(?:[.\[][\w.\[\]-]+)?): (.*)", message, re.DOTALL):
        return field_error(begins[1], begins[2])
    asked = re.search(r"\b[Gg]ive (spec\.[a-z_]+)", message)
    named = asked or re.search(r"\b(spec\.[a-z_]+)", message)
    return field_error(named[1], message) if named else None
