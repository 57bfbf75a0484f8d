"""What can go wrong, as an exception and as an RFC 9457 problem document."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from functools import cache
from typing import Any, cast

from pydantic import BaseModel

from saliq_schemas import validation
from saliq_schemas.base import omitted_if_none
from saliq_schemas.field_errors import FieldError, field_error, named_in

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
    errors: list[FieldError] | None = omitted_if_none(description="The fields that it concerns.")

    def error(self) -> "SaliqError":
        """Return the exception that this document stands for."""
        causes = {TYPE_PREFIX + cause: cause for cause in Cause}
        return SaliqError(causes.get(self.type, Cause.INVALID_REQUEST), self.detail, self.errors)


class SaliqError(Exception):
    """A failure whose message is meant for the user, and says what to change.

    Every error is also an instance of the subclass that fits its cause, whether it arose in this
    process or in a service. So ``SaliqError(Cause.NOT_FOUND, "...")`` is a `NotFound`.

    Attributes
    ----------
    cause : Cause
        It is finer than the subclass, such as "unknown-model". The REST API has the same causes.
    errors : list of FieldError
        The request's fields that it concerns, each with its ``field`` and a ``detail``.

    Examples
    --------
    >>> try:
    ...     saliq.explain("photo.jpg", "no-such-model")
    ... except saliq.NotFound as error:
    ...     print(error.cause)
    unknown-model
    """

    def __init__(self, cause: Cause, detail: str, errors: list[FieldError] | None = None) -> None:
        """Without `errors`, the message or else the cause tells which field is meant."""
        super().__init__(detail)
        self.cause = cause
        self.errors = _concerned(cause, detail) if errors is None else errors
        self._raised_as = type(self)
        self.__class__ = _with_type(cast(Any, self._raised_as), cause)

    def problem(self) -> Problem:
        title = self.cause.replace("-", " ").capitalize()
        kind, errors = TYPE_PREFIX + self.cause, self.errors or None
        return Problem(type=kind, title=title, detail=str(self), errors=errors)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._raised_as, self.cause, str(self)), self.__dict__


class InvalidRequest(SaliqError):
    """An argument, the image or the model's spec must change."""


class NotFound(SaliqError):
    """There is no such model, explanation or audit."""


class Unauthorized(SaliqError):
    """The key is missing or wrong, its quota is spent, or it may not do this."""


class Conflict(SaliqError):
    """An id is taken, an explanation is unfinished or canceled, or a folder has another audit."""


class ModelFailed(SaliqError):
    """The model or its endpoint failed, or gave scores that cannot be used."""


class Unavailable(SaliqError):
    """The service cannot be reached, or cannot do it now. The same call may work later."""


class TimedOut(Unavailable, TimeoutError):
    """`wait` ran out of time, and the work goes on. It is an `Unavailable` and a `TimeoutError`."""


class Unverified(SaliqError):
    """A signature, a file or a replay does not match its record, or could not be checked."""


TYPES: dict[Cause, type[SaliqError]] = {
    Cause.INVALID_REQUEST: InvalidRequest,
    Cause.INVALID_IMAGE: InvalidRequest,
    Cause.INVALID_MODEL: InvalidRequest,
    Cause.UNKNOWN_CLASS: InvalidRequest,
    Cause.BUDGET_TOO_SMALL: InvalidRequest,
    Cause.TOO_LARGE: InvalidRequest,
    Cause.IDEMPOTENCY_KEY_REUSED: InvalidRequest,
    Cause.NOT_FOUND: NotFound,
    Cause.UNKNOWN_MODEL: NotFound,
    Cause.UNAUTHORIZED: Unauthorized,
    Cause.FORBIDDEN: Unauthorized,
    Cause.HOST_NOT_ALLOWED: Unauthorized,
    Cause.QUOTA_SPENT: Unauthorized,
    Cause.CONFLICT: Conflict,
    Cause.MODEL_FAILED: ModelFailed,
    Cause.ENDPOINT_FAILED: ModelFailed,
    Cause.TOO_MANY_REQUESTS: Unavailable,
    Cause.QUEUE_FULL: Unavailable,
    Cause.STORAGE_FULL: Unavailable,
    Cause.STORAGE_FAILED: Unavailable,
    Cause.UNAVAILABLE: Unavailable,
    Cause.INTERNAL_ERROR: Unavailable,
    Cause.UNVERIFIED: Unverified,
}


FIELD_OF = {
    Cause.INVALID_IMAGE: "image",
    Cause.UNKNOWN_MODEL: "model",
    Cause.UNKNOWN_CLASS: "target",
    Cause.BUDGET_TOO_SMALL: "budget",
}


def _concerned(cause: Cause, detail: str) -> list[FieldError]:
    if named := named_in(detail):
        return [named]
    return [field_error(FIELD_OF[cause], detail)] if cause in FIELD_OF else []


@cache
def _with_type(raised: type[SaliqError], cause: Cause) -> type[SaliqError]:
    """Return a class that an `except` clause catches, for `raised` or for the cause's type."""
    of_cause = TYPES[cause]
    if issubclass(raised, of_cause):
        return raised
    if raised is SaliqError:
        return of_cause
    return type(raised.__name__, (raised, of_cause), {"__module__": raised.__module__})


def _unpickled(raised: type[SaliqError], cause: Cause, detail: str) -> SaliqError:
    """A subclass may take other arguments, so its own `__init__` is not called."""
    error = raised.__new__(raised)
    SaliqError.__init__(error, cause, detail)
    return error


def invalid_fields(errors: Iterable[Mapping[str, Any]]) -> SaliqError:
    """Return pydantic's errors as one, which names the fields and never repeats their values."""
    messages = validation.by_field(errors)
    detail = "; ".join(f"{field or 'body'}: {text}" for field, text in messages.items())
    fields = [field_error(field, text) for field, text in messages.items() if field]
    return SaliqError(Cause.INVALID_REQUEST, detail, fields)


@contextmanager
def about_field(name: str) -> Iterator[None]:
    """Put a field's name in front of any refusal that is raised in here."""
    try:
        yield
    except SaliqError as error:
        raise SaliqError(error.cause, f"{name}: {error}") from None
