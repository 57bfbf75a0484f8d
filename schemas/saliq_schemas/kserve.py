"""KServe's V1 `:explain` call."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from saliq_schemas.base import Schema
from saliq_schemas.explanations import Explanation, Prediction
from saliq_schemas.limits import MAX_INSTANCES
from saliq_schemas.plans import Plan


class ExplainCall(Schema):
    instances: list[Any] = Field(
        min_length=1,
        max_length=MAX_INSTANCES,
        validation_alias=AliasChoices("instances", "inputs"),
        description='Each is {"b64": an image file}, or the tensor that the model itself takes.',
    )
    parameters: Plan = Field(default_factory=Plan)
    signature_name: str | None = Field(None, description="TF Serving's clients send it. Unused.")


class MappedExplanation(Explanation):
    map: list[list[float]]


class ExplainReply(BaseModel):
    predictions: list[list[Prediction]] = Field(description="Each instance's top classes.")
    explanations: list[MappedExplanation]
