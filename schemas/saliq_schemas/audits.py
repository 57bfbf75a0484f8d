"""An audit: one request, put to many images."""

import re
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, Field, StrictBool, StrictInt, field_validator, model_validator

from saliq_schemas import limits
from saliq_schemas.base import Schema, omitted_if_none
from saliq_schemas.checks import Expected, TrustVerdict
from saliq_schemas.errors import Cause, Problem
from saliq_schemas.explanations import now
from saliq_schemas.findings import Group
from saliq_schemas.plans import Plan
from saliq_schemas.tasks import TaskName

AuditFile = Literal["summary.csv", "summary.jsonl", "findings.json", "report.html", "manifest"]
OF_THE_IMAGE = Cause.INVALID_IMAGE, Cause.TOO_LARGE, Cause.INVALID_REQUEST
"""An audit notes these refusals against one image, and goes on."""
Share = Annotated[float, Field(ge=0, le=1)]
MAX_NAME_LENGTH = 4096
DEFAULT_MAX_OUTSIDE = 0.5


def image_folder(name: str) -> str:
    """Return where an image's results lie. A name that no folder can have gets a digest."""
    parts = name.encode().split(b"/")
    odd = any(part in (b"", b".", b"..") or b"\0" in part or len(part) > 255 for part in parts)
    if not odd and len(name.encode()) <= 3000:
        return f"images/{name}"
    ending = re.sub(r"[^\w.-]", "_", name[-40:]).lstrip(".")
    return f"images/{ending}~{sha256(name.encode()).hexdigest()[:16]}"


def contrast_folder(name: str) -> str:
    """Return where the explanation of an image's wrong prediction against its true class lies."""
    return "contrasts" + image_folder(name).removeprefix("images")


def explanation_name(name: str) -> str:
    """Return what an image's explanation is called, which allows fewer characters."""
    return name[-limits.MAX_NAME_LENGTH :]


class AuditRequest(Plan):
    model: str
    sanity_check: StrictBool = False

    @field_validator("compare_to", mode="before")
    @classmethod
    def _without_a_second_image(cls, value: object) -> None:
        if value is not None:
            raise ValueError("an audit compares each image with itself, and takes no second one")


class AuditImage(Schema):
    name: str = Field(
        min_length=1, max_length=MAX_NAME_LENGTH, description="Unique within the audit."
    )
    expected: Expected | None = None
    truth: StrictInt | str | None = omitted_if_none(description="The true class's index or label.")
    unreadable: str | None = omitted_if_none(
        min_length=1, description="Why you could not read the image. It counts as not explained."
    )


class Thresholds(Schema):
    """An audit's limits. Once any share is given, `max_doubtful` and `max_failed` default to 0."""

    max_outside: Share | None = Field(
        None,
        description="More saliency outside makes an image doubtful, and so does having no region. "
        f"Without it, {DEFAULT_MAX_OUTSIDE} applies in an audit that has regions.",
    )
    max_doubtful: Share | None = Field(
        None, description="A larger share of doubtful images fails the audit."
    )
    max_failed: Share | None = Field(
        None, description="So does a larger share of unexplained ones."
    )
    max_shortcuts: Annotated[int, Field(ge=0)] | None = omitted_if_none(
        description="So do more shortcuts, or a search that is not complete. With this limit "
        "alone, every image must have been explained."
    )

    @model_validator(mode="after")
    def _allow_only_what_is_stated(self) -> Self:
        if (self.max_outside, self.max_doubtful, self.max_failed) != (None, None, None):
            self.max_doubtful = self.max_doubtful or 0.0
            self.max_failed = self.max_failed or 0.0
        return self

    @property
    def outside_limit(self) -> float:
        return DEFAULT_MAX_OUTSIDE if self.max_outside is None else self.max_outside

    @property
    def failed_limit(self) -> float | None:
        """An image without a map was not searched, and may be the one with the shortcut."""
        return 0 if self.max_failed is None and self.max_shortcuts is not None else self.max_failed


class Audit(BaseModel):
    id: str = Field(default_factory=lambda: uuid4().hex)
    created_at: datetime = Field(default_factory=now)
    request: AuditRequest
    images: int = 0
    model_version: int | None = omitted_if_none(description="That of a service's model.")


class Overview(Schema):
    """A summary's main figures, with no limits set."""

    doubtful: int
    failed: int
    shortcuts: int | None = Field(description="Null if the search found none, and was incomplete.")
    accuracy: float | None = Field(description="Null without true labels.")


class AuditState(Audit):
    """An audit as a service shows it."""

    status: Literal["explaining", "explained", "summarising", "ready", "failed"] = Field(
        description="An audit is `explained` until someone asks for its summary, and again after "
        "each change."
    )
    progress: float = Field(description="From 0 to 1: of the images, and then of the summary.")
    unfinished: int = Field(description="How many images are still to be explained.")
    overview: Overview | None = Field(None, description="Once it is `ready`.")
    error: Problem | None = Field(None, description="Why the summary has `failed`.")


class Observation(Schema):
    """What a verdict needs of one explanation, whatever the limits. It outlives the explanation."""

    image_sha256: str
    doubts: list[str]
    outside: float | None = None


class History(Schema):
    """What an audit remembers under one name, so that nothing can be withdrawn from it."""

    had_region: bool = False
    findings: list[Observation] = Field(default_factory=list)
    """Stored histories have this name for their observations."""

    def plus(self, observation: Observation | None = None, *, region: bool = False) -> "History":
        new = [observation] if observation and observation not in self.findings else []
        return History(had_region=self.had_region or region, findings=self.findings + new)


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
    folder: str | None = None
    notes: list[str] = Field(default_factory=list)
    trust: TrustVerdict | None = Field(None, description="The map's verdict, if it has one.")
    trust_reason: str | None = None
    outdated: bool = Field(False, description="The method has changed since it made this map.")
    task: TaskName = "classification"
    value: float | None = Field(None, description="Another task's value, similarity or score.")
    truth: str | None = Field(None, description="The true class, as the model names it.")
    predicted: str | None = Field(None, description="The top class, which need not be `label`.")
    correct: bool | None = None
    group: Group | None = None


class Verdict(Schema):
    """What an audit's manifest states: its limits, and whether it kept within them."""

    audit: Audit
    signed_at: datetime = Field(default_factory=now)
    thresholds: Thresholds
    doubtful: int
    failed: int
    shortcuts: int | None = omitted_if_none(
        description="How many were found, if they have a limit."
    )
    passed: bool | None = Field(description="Null if there was no limit to pass.")
