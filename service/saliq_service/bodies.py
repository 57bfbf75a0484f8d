"""Request bodies that are a schema plus files, sent as a multipart form or as JSON."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile

from saliq.models.files.names import LABELS
from saliq_schemas import labels
from saliq_schemas.errors import Cause, SaliqError, invalid_fields
from saliq_schemas.limits import MAX_IMAGE_BODY_BYTES
from saliq_schemas.text import from_base64, parse_object

Body = TypeVar("Body", bound=BaseModel)
JSON_FIELDS = "options", "spec", "plan", "expected"
FORM = "multipart/form-data"
BASE64 = re.compile(r"(data:[^,]*,)?[\w+/=\s-]{64,}")


async def read_body(request: Request, schema: type[Body], file_field: str) -> tuple[Body, bytes]:
    """Return the fields and the one file, which may come as base64. An absent file is empty."""
    async with read_parts(request, file_field) as (fields, parts):
        if len(parts) > 1:
            raise SaliqError(Cause.INVALID_REQUEST, f"{file_field}: send one in each request.")
        text = fields.pop(file_field, "")
        file = await parts[0].read() if parts else from_base64(text, file_field)
    return validated(request, schema, fields), file


@asynccontextmanager
async def read_parts(
    request: Request, file_field: str
) -> AsyncIterator[tuple[dict[str, Any], list[UploadFile]]]:
    """Yield the fields, and a form's files under that name, which are kept on disk."""
    if not _is_form(request):
        yield await read_json(request), []
        return
    fields: dict[str, Any] = {}
    async with request.form(max_part_size=MAX_IMAGE_BODY_BYTES) as form:
        parts = []
        for name, value in form.multi_items():
            if name == file_field and isinstance(value, UploadFile):
                if value.size or value.filename in LABELS:
                    parts.append(value)
            elif name == "labels" and isinstance(value, UploadFile) and value.filename:
                fields[name] = await value.read()  # An empty file is refused below.
            else:
                data = await value.read() if isinstance(value, UploadFile) else value
                if data:  # A browser sends an empty field for one that was left blank.
                    fields[name] = parse_object(data, name) if name in JSON_FIELDS else data
        if file_field in fields and not BASE64.fullmatch(fields[file_field]):
            raise SaliqError(
                Cause.INVALID_REQUEST,
                f"{file_field}: send it as a file (with curl, -F {file_field}=@PATH).",
            )
        if "range" in fields:
            fields["range"] = _two_numbers(fields["range"], "range")
        if "labels" in fields:
            fields.setdefault("spec", {})["labels"] = labels.from_file(fields.pop("labels"))
        yield fields, parts


async def read_json(request: Request) -> dict[str, Any]:
    """Read the body as JSON, whatever its content type: `curl -d` calls every body a form."""
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_IMAGE_BODY_BYTES:
            raise SaliqError(
                Cause.TOO_LARGE, f"A JSON body may have {MAX_IMAGE_BODY_BYTES >> 20} MiB at most."
            )
    return parse_object(bytes(body), "body (JSON, or a form as from curl -F image=@PATH)")


def validated(request: Request, schema: type[Body], fields: dict[str, Any]) -> Body:
    """Check the fields. A form has only text, so it may spell a number or a truth value."""
    try:
        return schema.model_validate(fields, strict=False if _is_form(request) else None)
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


def _two_numbers(text: str | bytes, name: str) -> list[str]:
    """Split a form's two numbers, which may come as [0, 4095], as 0,4095 or as 0 4095."""
    words = re.findall(r"[^\s,\[\]]+", text) if isinstance(text, str) else []
    if len(words) != 2:
        raise SaliqError(Cause.INVALID_REQUEST, f"{name}: give two numbers, such as 0,4095.")
    return words


def _is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(FORM)
