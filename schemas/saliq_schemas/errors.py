"""What can go wrong, as an exception and as an RFC 9457 problem document."""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

from pydantic import BaseModel

TYPE_PREFIX = "urn:saliq:problem:"


class Cause(StrEnum):
    INVALID_REQUEST = "invalid-request"
    INVALID_IMAGE = "invalid-image"
    INVALID_MODEL = "invalid-model"
    UNKNOWN_MODEL = "unknown-model"
    UNKNOWN_CLASS = "unknown-class"
    BUDGET_TOO_SMALL = "budget-too-small"
    MODEL_FAILED = "model-failed"
    ENDPOINT_FAILED = "endpoint-failed"
    HOST_NOT_ALLOWED = "host-not-allowed"
    UNAUTHORIZED = "unauthorized"
    FORBIDDEN = "forbidden"
    QUOTA_SPENT = "quota-spent"
    NOT_FOUND = "not-found"
    CONFLICT = "conflict"
    TOO_LARGE = "too-large"
    IDEMPOTENCY_KEY_REUSED = "idempotency-key-reused"
    TOO_MANY_REQUESTS = "too-many-requests"
    QUEUE_FULL = "queue-full"
    STORAGE_FULL = "storage-full"
    STORAGE_FAILED = "storage-failed"
    UNVERIFIED = "unverified"
    UNAVAILABLE = "unavailable"
    INTERNAL_ERROR = "internal-error"


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    detail: str
    status: int | None = None

    def error(self) -> "SaliqError":
        """The exception that this document stands for, on the far side of a queue or a socket."""
        causes = {TYPE_PREFIX + cause: cause for cause in Cause}
        return SaliqError(causes.get(self.type, Cause.INVALID_REQUEST), self.detail)


class SaliqError(Exception):
    """A failure whose message is meant for the user, and says what to change."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause

    def problem(self) -> Problem:
        title = self.cause.replace("-", " ").capitalize()
        return Problem(type=TYPE_PREFIX + self.cause, title=title, detail=str(self))


def invalid_fields(errors: Iterable[Mapping[str, Any]]) -> SaliqError:
    """Pydantic's errors as one message. It names the fields and never repeats their values."""
    lines = []
    for error in errors:
        # Other parts are a union's members, or text that was mistaken for a field's name.
        names = [part for part in map(str, error["loc"]) if re.fullmatch(r"[\w-]{1,64}", part)]
        lines.append(f"{'.'.join(names) or 'body'}: {error['msg'].removeprefix('Value error, ')}")
    return SaliqError(Cause.INVALID_REQUEST, "; ".join(lines))
