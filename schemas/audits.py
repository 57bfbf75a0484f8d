"""An audit: one request, put to many images."""

from datetime import datetime
from typing import Annotated, Literal
from uuid import uuid4

from pydantic import BaseModel, Field, StrictBool

from schemas.base import Schema
from schemas.checks import Expected
from schemas.errors import Cause
from schemas.explanations import now
from schemas.plans import Plan

AuditFile = Literal["summary.csv", "summary.jsonl", "report.html", "manifest"]
OF_THE_IMAGE = Cause.INVALID_IMAGE, Cause.TOO_LARGE, Cause.INVALID_REQUEST
"""Refusals that an audit notes against one image, and goes on."""
Share = Annotated[float, Field(ge=0, le=1)]


class AuditRequest(Plan):
    model: str
    sanity_check: StrictBool = False


class AuditImage(Schema):
    name: str = Field(min_length=1, max_length=4096, description="Unique within the audit.")
    expected: Expected | None = None


class Thresholds(Schema):
    max_outside: Share = Field(0.5, description="More saliency outside makes an image doubtful.")
    max_doubtful: Share = Field(1, description="A larger share of doubtful images fails the audit.")
    max_failed: Share = Field(1, description="So does a larger share of unexplained ones.")


class Audit(BaseModel):
    id: str = Field(default_factory=lambda: uuid4().hex)
    created_at: datetime = Field(default_factory=now)
    request: AuditRequest
    images: int = 0


class Row(Schema):
    name: str
    doubts: list[str] = Field(default_factory=list)
    error: str | None = None
    label: str | None = None
    probability: float | None = None
    outside: float | None = None
    above_error_bars: float | None = None
    key_size: float | None = None
    deletion: float | None = None
    insertion: float | None = None
    explanation: str | None = None
    model_sha256: str | None = None
    image_sha256: str | None = None
    record_sha256: str | None = None


class Verdict(Schema):
    """An audit's predicate."""

    audit: Audit
    signed_at: datetime = Field(default_factory=now)
    thresholds: Thresholds
    doubtful: int
    failed: int
    passed: bool
