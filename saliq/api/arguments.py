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
SpecLike = ModelSpec | Mapping[str, Any] | None


def parse(schema: type[Parsed], fields: Mapping[str, Any]) -> Parsed:
    """None leaves a field at its default. A wrong field raises SaliqError, with its name."""
    try:
        return schema.model_validate({n: _plain(v) for n, v in fields.items() if v is not None})
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


def parse_spec(spec: SpecLike, keywords: Mapping[str, Any]) -> ModelSpec:
    """Keywords go before the spec. `labels` may also be the path of a labels file."""
    if isinstance(spec, ModelSpec):
        spec = {name: getattr(spec, name) for name in spec.model_fields_set}
    fields = {**(spec or {}), **keywords}
    if isinstance(fields.get("labels"), str | os.PathLike):
        fields["labels"] = labels.from_file(Path(fields["labels"]).read_bytes())
    return parse(ModelSpec, fields)


def take_spec_keywords(keywords: dict[str, Any], request: type[BaseModel]) -> dict[str, Any]:
    """Remove and return those keywords that belong to a spec, and not to the request."""
    names = {*ModelSpec.model_fields, "mean", "std"} - request.model_fields.keys()
    return {name: keywords.pop(name) for name in names & keywords.keys()}


def _plain(value: Any) -> Any:
    """Numbers and arrays of numpy or torch become Python's own."""
    if isinstance(value, Mapping):
        return {_plain(name): _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value
