"""Request bodies that are a schema plus files, sent as a multipart form or as JSON.

The event loop only receives them. They are parsed in a thread.
"""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from io import BytesIO
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from saliq.models.files.names import LABELS
from saliq_schemas import labels
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.limits import MAX_FIELD_BYTES, MAX_IMAGE_BODY_BYTES
from saliq_schemas.naming import METADATA_PREFIX, Naming
from saliq_schemas.plans import digest_of
from saliq_schemas.text import from_base64, parse_object
from saliq_service.fields import (
    BODY,
    Fields,
    JsonCount,
    parse_field,
    require_small,
    too_much_text,
    validated,
)

JSON_FIELDS = "options", "spec", "plan", "expected", "metadata"
NUMBERS = {"range": (2, "two numbers, such as 0,4095"), "box": (4, "x,y,width,height")}
SECOND = "compare_to"
FORM = "multipart/form-data"
BASE64 = re.compile(r"(data:[^,]*,)?[\w+/=\s-]{64,}")
GLANCE = 4096
"""This many characters tell base64 from a file's name."""


async def read_body(
    request: Request, schema: type[Fields], file_field: str
) -> tuple[Fields, bytes, bytes | None]:
    """Return the fields, the one file and any `compare_to`. An absent file is empty.

    Either may come as base64. The fields get the digest of `compare_to` in its place.
    """
    async with read_parts(request, file_field) as (fields, parts):
        if len(parts) > 1:
            raise SaliqError(Cause.INVALID_REQUEST, f"{file_field}: send one in each request.")

        def read() -> tuple[Fields, bytes, bytes | None]:
            text = fields.pop(file_field, "")
            file = parts[0].file.read() if parts else from_base64(text, file_field)
            if (second := fields.pop(SECOND, None)) is not None:
                second = second if isinstance(second, bytes) else from_base64(second, SECOND)
                fields[SECOND] = digest_of(second)
            checked = validated(schema, fields, form=is_form(request))
            if parts and isinstance(checked, Naming):
                checked.name_after(parts[0].filename)
            return checked, file, second

        return await run_in_threadpool(read)


@asynccontextmanager
async def read_parts(
    request: Request, file_field: str
) -> AsyncIterator[tuple[dict[str, Any], list[UploadFile]]]:
    """Yield the fields, and a form's files under that name, which are kept on disk."""
    if is_form(request):
        async with request.form(max_part_size=MAX_IMAGE_BODY_BYTES) as form:
            yield await run_in_threadpool(_from_form, form, file_field)
    else:
        yield await _from_json(request, file_field), []


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(FORM)


async def _from_json(request: Request, file_field: str) -> dict[str, Any]:
    """Read the body as JSON, whatever its content type: `curl -d` calls every body a form."""
    body, count = BytesIO(), JsonCount()
    async for piece in request.stream():
        body.write(piece)
        count.add(piece)
        if body.tell() > MAX_IMAGE_BODY_BYTES:
            raise SaliqError(
                Cause.TOO_LARGE, f"A JSON body may have {MAX_IMAGE_BODY_BYTES >> 20} MiB at most."
            )
    count.require_few()

    def parse() -> dict[str, Any]:
        with body:
            fields = parse_object(body.getvalue(), BODY)
        require_small(fields | {file_field: None, SECOND: None})
        return fields

    return await run_in_threadpool(parse)


def _from_form(form: FormData, file_field: str) -> tuple[dict[str, Any], list[UploadFile]]:
    if (
        sum(_size(v) for name, v in form.multi_items() if name not in (file_field, SECOND))
        > MAX_FIELD_BYTES
    ):
        raise too_much_text()
    fields: dict[str, Any] = {}
    parts = []
    for name, value in form.multi_items():
        if name == file_field and isinstance(value, UploadFile):
            if value.size or value.filename in LABELS:
                parts.append(value)
        elif name == "labels" and isinstance(value, UploadFile) and value.filename:
            fields[name] = value.file.read()  # An empty file is refused below.
        else:
            data = value.file.read() if isinstance(value, UploadFile) else value
            if data:  # A browser sends an empty field for one that was left blank.
                fields[name] = parse_field(data, name) if name in JSON_FIELDS else data
    for name in file_field, SECOND:
        if isinstance(fields.get(name), str) and not BASE64.fullmatch(fields[name][:GLANCE]):
            raise SaliqError(
                Cause.INVALID_REQUEST, f"{name}: send it as a file (with curl, -F {name}=@PATH)."
            )
    for name in NUMBERS.keys() & fields.keys():
        fields[name] = _numbers(fields[name], name)
    for name in [name for name in fields if name.startswith(METADATA_PREFIX)]:
        fields.setdefault("metadata", {})[name.removeprefix(METADATA_PREFIX)] = fields.pop(name)
    if "labels" in fields:
        fields.setdefault("spec", {})["labels"] = labels.from_file(fields.pop("labels"))
    return fields, parts


def _size(value: str | UploadFile) -> int:
    return len(value) if isinstance(value, str) else value.size or 0


def _numbers(text: str | bytes, name: str) -> list[str]:
    """Split a form's numbers, which may come as [0, 4095], as 0,4095 or as 0 4095."""
    words = re.findall(r"[^\s,\[\]]+", text) if isinstance(text, str) else []
    count, example = NUMBERS[name]
    if len(words) != count:
        raise SaliqError(Cause.INVALID_REQUEST, f"{name}: give {example}.")
    return words
