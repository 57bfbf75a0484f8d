"""Request bodies that are a schema plus a file, sent as a multipart form or as JSON."""

from base64 import b64decode
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile

from schemas.errors import Cause, SaliqError, invalid_fields
from schemas.json_text import parse_object

Body = TypeVar("Body", bound=BaseModel)

JSON_FIELDS = ("options", "spec", "plan", "expected")
FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")


async def read_body(request: Request, schema: type[Body], file_field: str) -> tuple[Body, bytes]:
    """The fields, and the file's bytes (empty if there is none). In JSON the file is base64."""
    fields: dict[str, Any] = {}
    if request.headers.get("content-type", "").lower().startswith(FORMS):
        async with request.form(max_part_size=2**24) as form:
            for name, value in form.items():
                data = await value.read() if isinstance(value, UploadFile) else value
                if data:  # A browser sends an empty field for one that was left blank.
                    fields[name] = parse_object(data, name) if name in JSON_FIELDS else data
        file = fields.pop(file_field, b"")
        if isinstance(file, str):
            raise SaliqError(
                Cause.INVALID_REQUEST,
                f"{file_field}: send it as a file (with curl, -F {file_field}=@PATH).",
            )
    else:
        fields = parse_object(await request.body(), "body")
        file = _from_base64(fields.pop(file_field, ""), file_field)
    try:
        return schema.model_validate(fields), file
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


def _from_base64(text: Any, name: str) -> bytes:
    try:
        return b64decode(text.rpartition(",")[2])  # After the comma of a data: URL, if it is one.
    except (AttributeError, ValueError):
        raise SaliqError(Cause.INVALID_REQUEST, f"{name}: a base64 string is needed.") from None


def documented_body(schema: type[BaseModel], file_field: str, *, needed: bool) -> dict[str, Any]:
    """The OpenAPI request body that `read_body` accepts."""
    fields = schema.model_json_schema()
    fields = _inlined(fields, fields.pop("$defs"))

    def with_file(**file: str) -> dict[str, Any]:
        properties = {file_field: {"type": "string", **file}, **fields["properties"]}
        required = ([file_field] if needed else []) + fields.get("required", [])
        return {"schema": fields | {"properties": properties, "required": required}}

    content = {
        FORMS[0]: with_file(format="binary", contentMediaType="application/octet-stream"),
        "application/json": with_file(contentEncoding="base64"),
    }
    return {"requestBody": {"required": True, "content": content}}


def _inlined(node: Any, definitions: dict[str, Any]) -> Any:
    """The document's components describe replies, which lack the write-only fields."""
    if isinstance(node, list):
        return [_inlined(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    merged = definitions.get(node.get("$ref", "").rpartition("/")[2], {}) | node
    return {key: _inlined(value, definitions) for key, value in merged.items() if key != "$ref"}
