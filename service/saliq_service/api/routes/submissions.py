"""POST /v1/explanations, and the secret for its webhooks."""

from typing import Annotated

from fastapi import APIRouter, Header, Request, Response

from saliq_schemas.explanations import Explanation, ExplanationRequest
from saliq_schemas.keys import WebhookSecret
from saliq_schemas.limits import MAX_IMAGE_BODY_BYTES
from saliq_service.api.intake import accept, admit, fingerprint
from saliq_service.api.openapi import documented_body
from saliq_service.api.routes import Calling, Serving, Stored
from saliq_service.api.routes.waiting import PREFER, after_wait, seconds_to_wait
from saliq_service.api.uploads import with_image
from saliq_store.explanations import Idempotency

router = APIRouter(prefix="/v1", tags=["explanations"])

IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="A repeat gets the first one's explanation."),
]


@router.post(
    "/explanations",
    status_code=202,
    responses={200: {"model": Explanation, "description": "It has ended"}},
    max_body_size=MAX_IMAGE_BODY_BYTES,
    openapi_extra=documented_body(ExplanationRequest, "image") | {"parameters": [PREFER]},
)
async def submit(
    request: Request,
    response: Response,
    service: Serving,
    caller: Calling,
    idempotency_key: IdempotencyKey = None,
) -> Explanation:
    """Queue an explanation of an image."""

    def take(asked: ExplanationRequest, image: bytes, second: bytes | None) -> Explanation:
        key = (idempotency_key or "").strip('"')  # The draft has quotes, and most clients do not.
        once = Idempotency(caller.name, key, fingerprint(asked, image)) if idempotency_key else None
        waits = seconds_to_wait(request) > 0
        return accept(service, caller.name, asked, image, once, waits=waits, compare_to=second)

    explanation = await with_image(service, request, ExplanationRequest, take)
    explanation = await after_wait(request, explanation)
    response.headers["Location"] = explanation.links["self"]
    response.status_code = 200 if explanation.ended else 202
    return explanation


@router.post(
    "/explanations/check",
    status_code=204,
    max_body_size=MAX_IMAGE_BODY_BYTES,
    openapi_extra=documented_body(ExplanationRequest, "image"),
)
async def check_request(request: Request, service: Serving) -> None:
    """Get the refusal that a request's fields would get, and queue nothing.

    The image is not looked at, and may be left out.
    """
    await with_image(service, request, ExplanationRequest, lambda asked, *_: admit(service, asked))


@router.get("/webhook-secret")
def webhook_secret(store: Stored, caller: Calling) -> WebhookSecret:
    """Get the secret with which the caller's webhooks are signed."""
    return WebhookSecret(secret=store.keys.webhook_secret(caller.name))
