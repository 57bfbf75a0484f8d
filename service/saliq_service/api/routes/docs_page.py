"""The OpenAPI document as the page at /docs gets it, so that its forms can be sent as they stand.

Swagger UI fills each field of a form with a value that it makes up, such as "string", unless the
field has an example. An empty example is no valid integer, so /openapi.json cannot have those.
"""

import json
from copy import deepcopy
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from saliq_service.api.access.guard import DOCS
from saliq_service.bodies import FORM

router = APIRouter(include_in_schema=False)

DOCUMENT = f"{DOCS}/openapi.json"


@router.get(DOCUMENT)
def document_for_the_page(request: Request) -> JSONResponse:
    document = deepcopy(request.app.openapi())
    for operation in (each for path in document["paths"].values() for each in path.values()):
        if form := operation.get("requestBody", {}).get("content", {}).get(FORM):
            schema = document["components"]["schemas"][form["schema"]["$ref"].rpartition("/")[2]]
            fields = schema["properties"].items()
            schema["properties"] = {n: _control(f, form["example"].get(n)) for n, f in fields}
    return JSONResponse(document)


def _control(field: dict[str, Any], example: Any) -> dict[str, Any]:
    """Return the field's schema, which shows the example, or else the default, or else nothing."""
    if field.get("format") == "binary" or isinstance(field.get("default"), str | int):
        return field
    if field.get("type") == "array" and field["items"].get("format") == "binary":
        return field | {"example": [""]}
    choices = field.get("anyOf", [field])[0].get("enum")
    text = json.dumps(example) if isinstance(example, dict) else example or ""
    control = {"type": "string", "description": field.get("description", ""), "example": text}
    return control | ({"enum": choices} if choices else {})
