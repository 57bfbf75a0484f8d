"""What the OpenAPI document needs beyond what FastAPI reads from the routes."""

from base64 import b64encode
from typing import Any

import numpy as np
from pydantic import BaseModel

from saliq.imaging import encode_png
from saliq_service.api.access.guard import OPEN_PATHS
from saliq_service.bodies import FORM, SECOND

MODEL = "mobilenet-v3-small"
IMAGE = b64encode(encode_png(np.arange(0, 240, 5, dtype=np.uint8).reshape(4, 4, 3))).decode()
PLAN = {"method": "leg-tv", "target": "tabby", "budget": 500}
SERVED = {
    "url": "http://127.0.0.1:8080/v2/models/m/infer",
    "spec": {"preprocess": "imagenet", "size": [224, 224]},
}
BODIES: dict[str, dict[str, Any]] = {
    "submit": {"image": IMAGE, "model": MODEL, **PLAN},
    "check_request": {"image": IMAGE, "model": MODEL, **PLAN},
    "add_model": {"id": "served", **SERVED},
    "add_version": SERVED,
    "kserve_explain": {"instances": [{"b64": IMAGE}], "parameters": PLAN},
    "replace_credentials": {"headers": {"Authorization": "Bearer TOKEN"}},
    "begin_audit": {"model": MODEL, **PLAN},
    "add_image": {"image": IMAGE, "name": "cats/1.png", "expected": {"boxes": [[0, 0, 3, 3]]}},
}
FORMS: dict[str, dict[str, Any]] = {
    "submit": {"image": IMAGE, "model": MODEL},
    "check_request": {"image": IMAGE, "model": MODEL},
    "add_model": {"id": "mine", "spec": {"preprocess": "imagenet"}},
    "add_version": {"spec": {"preprocess": "imagenet"}},
    "add_image": {"image": IMAGE, "name": "cats/1.png"},
}
"""The page at /docs fills its forms with these, so they have only what must be given."""
REQUIRED_PARAMETERS = {
    "id": "3f2b8c1d9e6a4b7c8d0e1f2a3b4c5d6e",
    "against": "9c0d1e2f3a4b4c5d8e6f7a8b9c0d1e2f",
    "name": "cats/1.png",
    "picture": "class-0.png",
}
"""An optional parameter gets no example, because the page would send it."""
OF_OWN_MODEL = "add_version", "replace_credentials", "delete_model"


def documented_body(
    schema: type[BaseModel], file_field: str | None = None, *, several: bool = False
) -> dict[str, Any]:
    """Describe the body of a route that reads it itself, which FastAPI then knows nothing of."""
    # The document's own components describe replies, which lack the write-only fields.
    fields = schema.model_json_schema(ref_template="#/components/schemas/{model}In")
    parts = {f"{n}In": part | {"title": f"{n}In"} for n, part in fields.pop("$defs").items()}

    def named(suffix: str, file: dict[str, Any] | None) -> dict[str, Any]:
        name = schema.__name__ + suffix
        own = {file_field: file} if file else {}
        required = fields.get("required", [])
        if not several:
            required = [*own, *required]
        properties = own | fields["properties"]
        if file and SECOND in properties:
            properties[SECOND] = file | {"description": "A second image, for an embedding."}
        parts[name] = fields | {"title": name, "properties": properties, "required": required}
        return {"schema": {"$ref": f"#/components/schemas/{name}"}}

    text = {"type": "string", "contentEncoding": "base64"} if file_field and not several else None
    content = {"application/json": named("Json", text)}
    if file_field:
        file = {"type": "string", "format": "binary"}
        form = named("Form", {"type": "array", "items": file} if several else file)
        content = {FORM: form} | content
    return {"requestBody": {"required": True, "content": content}, "x-schemas": parts}


def documented_query(schema: type[BaseModel], leave_out: str) -> dict[str, Any]:
    """Describe the parameters of a route that reads its query itself, and ignores blank ones."""
    fields = schema.model_json_schema()["properties"]
    del fields[leave_out]
    parameters = []
    for name, field in fields.items():
        described = {"description": field.pop("description")} if "description" in field else {}
        kind = field["anyOf"][0] if "anyOf" in field else field  # A query has no null.
        parameter = {"name": name, "in": "query", "schema": kind, "allowEmptyValue": True}
        parameters.append(parameter | described)
    return {"parameters": parameters}


def finish(document: dict[str, Any], *, keys_required: bool) -> None:
    """Add the bodies' schemas, the security scheme and the examples to FastAPI's document."""
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            components["schemas"] |= operation.pop("x-schemas", {})
            if path not in OPEN_PATHS:
                operation["security"] = [{"key": []}] if keys_required else [{"key": []}, {}]
            _add_examples(path, operation)


def _add_examples(path: str, operation: dict[str, Any]) -> None:
    examples = REQUIRED_PARAMETERS | ({"name": "admin"} if "/admin/keys" in path else {})
    if path.startswith("/v1/models"):
        examples["id"] = "mine" if operation["operationId"] in OF_OWN_MODEL else MODEL
    for each in operation.get("parameters", []):
        if each.get("required") and each["name"] in examples:
            each["example"] = examples[each["name"]]
    for kind, content in operation.get("requestBody", {}).get("content", {}).items():
        content["example"] = (FORMS if kind == FORM else BODIES)[operation["operationId"]]
