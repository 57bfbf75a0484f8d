"""Every HTTP error as an RFC 9457 problem document."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from schemas.errors import Cause, Problem, SaliqError, invalid_fields
from schemas.limits import MAX_IMAGE_BYTES, MAX_MODEL_BYTES

MEDIA_TYPE = "application/problem+json"
STATUS = {
    Cause.UNAUTHORIZED: 401,
    Cause.FORBIDDEN: 403,
    Cause.HOST_NOT_ALLOWED: 403,
    Cause.NOT_FOUND: 404,
    Cause.CONFLICT: 409,
    Cause.TOO_LARGE: 413,
    Cause.QUOTA_SPENT: 429,
    Cause.INTERNAL_ERROR: 500,
    Cause.UNAVAILABLE: 503,
}
"""Every other cause is a 422."""

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    statuses: {
        "description": text,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for statuses, text in (("4XX", "The request must change"), ("5XX", "Try again later"))
}


def install(app: FastAPI) -> None:
    for kind in (SaliqError, RequestValidationError, HTTPException, RedisError, Exception):
        app.add_exception_handler(kind, _handle)
    app.add_middleware(_SizeRefusal)


async def _handle(_: Request, error: Exception) -> Response:
    match error:
        case HTTPException(status_code=status):
            problem = Problem(title=HTTPStatus(status).phrase, detail=error.detail, status=status)
            return Response(problem.model_dump_json(), status, error.headers, MEDIA_TYPE)
        case SaliqError():
            return respond(error)
        case RequestValidationError():
            return respond(invalid_fields(error.errors()))
        case RedisError():
            return respond(SaliqError(Cause.UNAVAILABLE, "Redis does not answer. Try again."))
    return respond(SaliqError(Cause.INTERNAL_ERROR, "The server's log has the details."))


def respond(error: SaliqError) -> Response:
    status = STATUS.get(error.cause, 422)
    problem = error.problem().model_copy(update={"status": status})
    headers = {"WWW-Authenticate": "Bearer"} if error.cause == Cause.UNAUTHORIZED else None
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


class _SizeRefusal:
    """Replaces the framework's own 413, which is plain text that no handler sees."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def relay(message: Message) -> None:
            nonlocal replaced
            if message.get("status") == 413 and b"text/plain" in dict(message["headers"]).get(
                b"content-type", b""
            ):
                replaced = True
                detail = (
                    f"The request is too large. An image may have {MAX_IMAGE_BYTES >> 20} MiB, "
                    f"and a model {MAX_MODEL_BYTES >> 30} GiB."
                )
                await respond(SaliqError(Cause.TOO_LARGE, detail))(scope, receive, send)
            elif not replaced:
                await send(message)

        await self._app(scope, receive, relay)
