"""The `model` argument of a call, as a loaded model."""

from contextlib import AbstractContextManager, nullcontext

from saliq.api.arguments import stated_fields
from saliq.api.model import Model, ModelLike
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import ModelSpec

UNNAMED = "-"
"""A request is checked before its model is loaded, and has this name for it until then."""


def load(model: Model | ModelLike, spec: ModelSpec) -> AbstractContextManager[Model]:
    """Load the model for one call. One that the caller has loaded stays open afterwards."""
    if not isinstance(model, Model):
        return Model(model, **stated_fields(spec))
    if spec.model_fields_set:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            f"{min(spec.model_fields_set)}: a saliq.Model already has its spec, which says how to "
            "feed and read it. Give this keyword to saliq.Model instead.",
        )
    return nullcontext(model)
