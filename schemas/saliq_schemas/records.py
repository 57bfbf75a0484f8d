"""What is signed: in-toto statements about an explanation and about an audit."""

from datetime import datetime
from hashlib import sha256
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from saliq_schemas.base import Schema, omitted_if_none
from saliq_schemas.checks import Checks
from saliq_schemas.explanations import Result
from saliq_schemas.models import FullSpec
from saliq_schemas.naming import Naming
from saliq_schemas.plans import Plan

EXPLANATION = "urn:saliq:explanation:v1"
AUDIT = "urn:saliq:audit:v1"
INPUTS = frozenset({"image", "compare_to"})
"""A record signs these files, and a bundle has them. A folder of results does not."""
BUNDLED_MODEL = "model/model.onnx"
"""A bundle has the graph here. Its external weights lie beside it."""


class Subject(Schema):
    name: str
    digest: dict[Literal["sha256"], str]

    @classmethod
    def of(cls, name: str, data: bytes) -> Self:
        return cls(name=name, digest={"sha256": sha256(data).hexdigest()})


class Statement(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    type: Literal["https://in-toto.io/Statement/v1"] = Field(
        "https://in-toto.io/Statement/v1", alias="_type"
    )
    subject: list[Subject]
    predicate_type: str = Field(alias="predicateType")
    predicate: dict[str, Any]

    @property
    def digests(self) -> dict[str, str]:
        return {each.name: each.digest["sha256"] for each in self.subject}


class ModelIdentity(Schema):
    name: str = Field(description="An id, a file's name or a URL. It may be used again.")
    id: str | None = omitted_if_none(description="Of a service's model, also one behind a URL.")
    version: int | None = omitted_if_none(description="Which version of that model ran.")
    sha256: str | None = Field(description="Of the ONNX file that ran.")
    weights_sha256: str | None = Field(
        description="Of a built-in model's published weights, or of a torch module's tensors."
    )
    basis: str = Field(description="How far the identity is known.")


class Provenance(Naming):
    """What an explanation's record states: its model, its settings and its result."""

    id: str
    signed_at: datetime
    model: ModelIdentity
    spec: FullSpec
    plan: Plan
    checks: Checks
    seed: int | None = Field(description="Null through a gate, which draws from its own secret.")
    sampler: int
    versions: dict[str, str]
    result: Result
