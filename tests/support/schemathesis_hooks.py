"""Gives made-up submissions a real image and model, so that they get past the first refusal."""

import os
from base64 import b64encode

import schemathesis

from saliq_schemas.limits import MAX_BUDGET
from saliq_service.api.openapi import MODEL as EXAMPLE_MODEL
from tests.support import toys


@schemathesis.hook
def before_call(context, case, kwargs):
    valid = case.meta is not None and case.meta.generation.mode.is_positive
    if valid and case.operation.label == "POST /v1/explanations" and "json" in case.media_type:
        budget = case.body.get("budget")
        case.body = {k: v for k, v in case.body.items() if k not in ("url", "spec", "webhook")} | {
            "image": b64encode(toys.photo()).decode(),
            "model": os.environ["MODEL"],
            "budget": budget and min(budget, 1000),
        }
    if case.operation.label.endswith(":explain") and case.path_parameters["id"] == EXAMPLE_MODEL:
        case.path_parameters["id"] = os.environ["MODEL"]
    if isinstance(case.body, dict):  # The examples would keep a real network busy.
        if case.body.get("model") == EXAMPLE_MODEL:
            case.body["model"] = os.environ["MODEL"]
        for plan in (case.body, case.body.get("parameters")):
            if (
                isinstance(plan, dict)
                and type(n := plan.get("budget")) is int
                and 1000 < n <= MAX_BUDGET
            ):
                plan["budget"] = 1000
