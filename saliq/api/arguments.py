"""Keyword arguments as the request and the spec that they stand for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from saliq_schemas import labels
from saliq_schemas.errors import invalid_fields
from saliq_schemas.models import ModelSpec

Parsed = TypeVar("Parsed", bound=BaseModel)
PathLike = str | os.PathLike[str]
SpecLike = ModelSpec | Mapping[str, Any] | None


def parse(schema: type[Parsed], fields: Mapping[str, Any]) -> Parsed:
    """Return the fields as this schema. None means the default, and an error names its field."""
    try:
        return schema.model_validate({n: _plain(v) for n, v in fields.items() if v is not None})
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


def parse_spec(spec: SpecLike, keywords: Mapping[str, Any]) -> ModelSpec:
    """Keywords go before the spec. `labels` may also be the path of a labels file."""
    if isinstance(spec, ModelSpec):
        spec = stated_fields(spec)
    fields = {**(spec or {}), **{n: v for n, v in keywords.items() if v is not None}}
    if isinstance(fields.get("labels"), str | os.PathLike):
        fields["labels"] = labels.from_file(Path(fields["labels"]).read_bytes())
    return parse(ModelSpec, fields)


def parse_call(
    schema: type[Parsed], model: str, spec: SpecLike, keywords: Mapping[str, Any]
) -> tuple[Parsed, ModelSpec]:
    """Return the request and the model's spec, each with the keywords that belong to it."""
    of_spec = {*ModelSpec.model_fields, "mean", "std"} - schema.model_fields.keys()
    stated = parse_spec(spec, {n: v for n, v in keywords.items() if n in of_spec})
    fields = {n: v for n, v in keywords.items() if n not in of_spec}
    return parse(schema, fields | {"model": model}), stated


def stated_fields(spec: ModelSpec) -> dict[str, Any]:
    """Return the fields that were stated, since a model's own files may fill in the others."""
    return {name: getattr(spec, name) for name in spec.model_fields_set}


def _plain(value: Any) -> Any:
    """Numbers and arrays of numpy or torch become Python's own."""
    if isinstance(value, Mapping):
        return {_plain(name): _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value
