"""Gives made-up submissions a real image and model, so that they get past the first refusal."""

import os
from base64 import b64encode
from urllib.parse import unquote

import schemathesis

from saliq.models.builtin.catalogue import built_in_models
from saliq_schemas.limits import MAX_BUDGET
from tests.support import toys


def is_a_real_network(name):
    """Schemathesis learns these names from the examples, and from the list of models."""
    return unquote(str(name)).partition("@")[0] in built_in_models()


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
    if case.operation.label.endswith(":explain") and is_a_real_network(case.path_parameters["id"]):
        case.path_parameters["id"] = os.environ["MODEL"]
    if isinstance(case.body, dict):  # The examples would keep a real network busy.
        if is_a_real_network(case.body.get("model")):
            case.body["model"] = os.environ["MODEL"]
        for plan in (case.body, case.body.get("parameters")):
            if (
                isinstance(plan, dict)
                and type(n := plan.get("budget")) is int
                and 1000 < n <= MAX_BUDGET
            ):
                plan["budget"] = 1000
