"""Every HTTP error as an RFC 9457 problem document."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from redis import OutOfMemoryError, RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from saliq_schemas.errors import Cause, Problem, SaliqError, invalid_fields
from saliq_schemas.limits import MAX_IMAGE_BYTES, MAX_MODEL_BYTES
from saliq_store.blobs import disk_full, says_full

MEDIA_TYPE = "application/problem+json"
STATUS = {
    Cause.UNAUTHORIZED: 401,
    Cause.FORBIDDEN: 403,
    Cause.HOST_NOT_ALLOWED: 403,
    Cause.NOT_FOUND: 404,
    Cause.CONFLICT: 409,
    Cause.TOO_LARGE: 413,
    Cause.QUOTA_SPENT: 429,
    Cause.TOO_MANY_REQUESTS: 429,
    Cause.QUEUE_FULL: 429,
    Cause.INTERNAL_ERROR: 500,
    Cause.UNAVAILABLE: 503,
    Cause.STORAGE_FAILED: 503,
    Cause.STORAGE_FULL: 507,
}
"""Every other cause is a 422."""

HEADERS = {
    Cause.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    Cause.TOO_MANY_REQUESTS: {"Retry-After": "1"},
    Cause.QUEUE_FULL: {"Retry-After": "10"},
    Cause.UNAVAILABLE: {"Retry-After": "1"},
    Cause.STORAGE_FAILED: {"Retry-After": "5"},
}

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    statuses: {
        "description": text,
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for statuses, text in (("4XX", "The request must change"), ("5XX", "Try again later"))
}


def install(app: FastAPI) -> None:
    expected = SaliqError, RequestValidationError, HTTPException, RedisError, ClientDisconnect
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _handle)
    app.add_middleware(_SizeRefusal)


async def _handle(request: Request, error: Exception) -> Response:
    response = respond(error)
    if response.status_code == 405:  # The framework names the methods of one route only.
        paths = request.app.openapi()["paths"]
        fitting = [path for path in paths if compile_path(path)[0].match(request.url.path)]
        if fitting:  # Of /explanations/check and /explanations/{id}, the longer is the more exact.
            response.headers["Allow"] = ", ".join(paths[max(fitting, key=len)]).upper()
    return response


def respond(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status = error.status_code
        problem = Problem(title=HTTPStatus(status).phrase, detail=error.detail, status=status)
        return Response(problem.model_dump_json(), status, error.headers, MEDIA_TYPE)
    ours = _ours(error)
    status = STATUS.get(ours.cause, 422)
    problem = ours.problem().model_copy(update={"status": status})
    return Response(problem.model_dump_json(), status, HEADERS.get(ours.cause), MEDIA_TYPE)


def _ours(error: Exception) -> SaliqError:
    match error:
        case SaliqError():
            return error
        case RequestValidationError():
            # FastAPI puts "query" or "body" in front of each field's name.
            return invalid_fields(each | {"loc": each["loc"][1:]} for each in error.errors())
        case ClientDisconnect():
            return SaliqError(Cause.INVALID_REQUEST, "The request was cut short.")
        case OutOfMemoryError():
            return SaliqError(Cause.STORAGE_FULL, "Redis is at its memory limit.")
        case RedisError():
            return SaliqError(Cause.UNAVAILABLE, "Redis does not answer. Try again.")
        case OSError() if says_full(error):  # A large upload is spooled to disk.
            return disk_full()
    return SaliqError(Cause.INTERNAL_ERROR, "The server's log has the details.")


def _is_plain_text(start: Message) -> bool:
    return b"text/plain" in dict(start["headers"]).get(b"content-type", b"")


class _SizeRefusal:
    """Middleware that replaces the framework's own 413, a plain text that no handler sees."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def relay(message: Message) -> None:
            nonlocal replaced
            if message.get("status") == 413 and _is_plain_text(message):
                replaced = True
                detail = (
                    f"The request is too large. An image may have {MAX_IMAGE_BYTES >> 20} MiB, "
                    f"and a model {MAX_MODEL_BYTES >> 30} GiB."
                )
                await respond(SaliqError(Cause.TOO_LARGE, detail))(scope, receive, send)
            elif not replaced:
                await send(message)

        await self._app(scope, receive, relay)
