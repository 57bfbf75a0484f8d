"""Accepting an explanation. A 202 is a promise, so all that can be refused is refused here."""

import logging
from hashlib import sha256
from threading import BoundedSemaphore
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from schemas.endpoints import Endpoint
from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation, ExplanationRequest
from schemas.keys import WebhookSecret
from schemas.limits import MAX_IMAGE_BODY_BYTES
from schemas.models import ModelSpec
from service.bodies import documented_body, read_body
from service.routes import Calling, Service, Serving, Stored
from service.routes.waiting import PREFER, after_wait, seconds_to_wait
from store.entries import ENDPOINT, WEBHOOK, Entry
from store.explanations import Idempotency
from workers import images, planning
from workers.blackbox.remote.protocols import admit_url
from workers.catalogue import find_model

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1", tags=["explanations"])

FEW = 4
"""A key with fewer unfinished explanations than this is taken to be a person."""
DECODING = BoundedSemaphore(2)
"""An image at the limit takes about a gigabyte to decode."""

IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="A repeat gets the first one's explanation."),
]


@router.post(
    "/explanations",
    status_code=202,
    responses={200: {"model": Explanation, "description": "It has ended"}},
    max_body_size=MAX_IMAGE_BODY_BYTES,
    openapi_extra=documented_body(ExplanationRequest, "image", needed=True)
    | {"parameters": [PREFER]},
)
async def submit(
    request: Request,
    response: Response,
    service: Serving,
    caller: Calling,
    idempotency_key: IdempotencyKey = None,
) -> Explanation:
    """Queue an explanation of an image."""
    asked, image = await read_body(request, ExplanationRequest, "image")
    waits = seconds_to_wait(request) > 0
    explanation = await run_in_threadpool(
        _accept, service, caller.name, asked, image, idempotency_key, waits
    )
    explanation = await after_wait(request, explanation)
    response.headers["Location"] = explanation.links["self"]
    response.status_code = 200 if explanation.ended else 202
    return explanation


@router.get("/webhook-secret")
def webhook_secret(store: Stored, caller: Calling) -> WebhookSecret:
    """The secret with which the caller's webhooks are signed."""
    return WebhookSecret(secret=store.keys.webhook_secret(caller.name))


def _accept(
    service: Service,
    owner: str,
    asked: ExplanationRequest,
    image: bytes,
    key: str | None,
    waits: bool,
) -> Explanation:
    if not image:
        raise SaliqError(Cause.INVALID_IMAGE, "image: the file is missing or empty.")
    store, once = service.store, None
    if key:  # The draft puts it in quotes, and most clients do not.
        once = Idempotency(owner, key.strip('"'), _fingerprint(asked, image))
        if earlier := store.explanations.repeated(once):
            return earlier
    if (unfinished := store.backlog.unfinished(owner)) >= service.settings.max_queue:
        raise SaliqError(
            Cause.QUEUE_FULL, f"You have {unfinished} unfinished explanations, which is the limit."
        )
    asked.priority = asked.priority or ("interactive" if waits or unfinished < FEW else "batch")
    request, revision, secrets = _admit(service, asked)
    with DECODING:
        images.decode(image)
    files = {f"{use}/url": url.model_dump_json().encode() for use, url in secrets.items()}
    entry = Entry(Explanation(request=request), owner, revision)
    explanation = store.explanations.submit(entry, files | {"image": image}, once)
    log.info("Accepted.", extra={"explanation": explanation.id, "key": owner or None})
    return explanation


def _admit(
    service: Service, asked: ExplanationRequest
) -> tuple[ExplanationRequest, str, dict[str, Endpoint]]:
    """The request as it is shown, its model's revision, and its URLs with their credentials."""
    secrets = {}
    if asked.webhook is not None:
        secrets[WEBHOOK] = Endpoint.of(asked.webhook, {}, "webhook")
        service.hosts.check(asked.webhook)
        asked.webhook = secrets[WEBHOOK].public_url
    if asked.url is not None:
        secrets[ENDPOINT], asked.spec = admit_url(
            asked.url, asked.spec or ModelSpec(), service.hosts
        )
        asked.url = secrets[ENDPOINT].public_url
        return asked, "", secrets
    model = find_model(service.store, asked.model or "")
    if model is None:
        raise SaliqError(
            Cause.UNKNOWN_MODEL, f"There is no model {asked.model!r}. GET /v1/models lists them."
        )
    if model.url:
        service.hosts.check(model.url)
    return planning.complete(asked, model.spec), model.revision, secrets


def _fingerprint(asked: ExplanationRequest, image: bytes) -> str:
    headers = sorted(asked.spec.headers.items()) if asked.spec else []  # No dump holds them.
    return sha256(sha256(image).digest() + to_json([asked, headers])).hexdigest()
