"""/v1/explanations: submit, follow, list, cancel and erase."""

import asyncio
import re
from collections.abc import AsyncIterable
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent
from redis import RedisError

from schemas.endpoints import HostRule
from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation, ExplanationPage, ExplanationRequest
from schemas.limits import MAX_IMAGE_BODY_BYTES, MAX_WAIT_SECONDS
from schemas.models import ModelSpec
from service.bodies import documented_body, read_body
from service.routes import Hosts, Stored
from store import Store
from store.changes import follow
from workers import images, planning
from workers.blackbox.remote.protocols import admit_url
from workers.catalogue import find_model

router = APIRouter(prefix="/v1/explanations", tags=["explanations"])

Prefer = Annotated[str, Header(description="`wait=N` holds the reply for up to N seconds.")]


def _existing(id: str, store: Stored) -> Explanation:
    return store.explanations.get(id)


Existing = Annotated[Explanation, Depends(_existing)]


@router.post(
    "",
    status_code=202,
    responses={200: {"model": Explanation, "description": "It ended within the wait"}},
    max_body_size=MAX_IMAGE_BODY_BYTES,
    openapi_extra=documented_body(ExplanationRequest, "image", needed=True),
)
async def submit(
    request: Request, response: Response, store: Stored, hosts: Hosts, prefer: Prefer = ""
) -> Explanation:
    """Queue an explanation of an image."""
    asked, image = await read_body(request, ExplanationRequest, "image")
    explanation = await run_in_threadpool(_accept, store, hosts, asked, image)
    explanation = await _wait(store, explanation, prefer)
    response.headers["Location"] = explanation.links["self"]
    response.status_code = 200 if explanation.ended else 202
    return explanation


def _accept(store: Store, hosts: HostRule, asked: ExplanationRequest, image: bytes) -> Explanation:
    if not image:
        raise SaliqError(Cause.INVALID_IMAGE, "image: the file is missing or empty.")
    images.decode(image)
    if asked.url is not None:
        endpoint, spec = admit_url(asked.url, asked.spec or ModelSpec(), hosts)
        public = asked.model_copy(update={"url": endpoint.public_url, "spec": spec})
        explanation = Explanation(request=public)
        revision = explanation.id
        store.models.put_file(revision, endpoint.model_dump_json().encode())
    else:
        model = find_model(store, asked.model or "")
        if model is None:
            raise SaliqError(
                Cause.UNKNOWN_MODEL,
                f"There is no model {asked.model!r}. GET /v1/models lists them.",
            )
        if model.url:
            hosts.check(model.url)
        explanation = Explanation(request=planning.complete(asked, model.spec))
        revision = model.revision
    store.explanations.submit(explanation, image, revision)
    return explanation


async def _wait(store: Store, explanation: Explanation, prefer: str) -> Explanation:
    wait = re.search(r'\bwait\s*=\s*"?(\d{1,9})', prefer, re.IGNORECASE)
    if wait and not explanation.ended:
        with suppress(TimeoutError, RedisError):  # Either way the explanation has been accepted.
            async with (
                asyncio.timeout(min(int(wait[1]), MAX_WAIT_SECONDS)),
                aclosing(follow(store, explanation.id)) as changes,
            ):
                async for change in changes:
                    explanation = change
    return explanation


@router.get("")
def list_explanations(
    store: Stored,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    before: Annotated[str | None, Query(pattern=r"^\d+-\w+$")] = None,
) -> ExplanationPage:
    """Newest first. `next` leads to the following page."""
    items, position = store.explanations.page(limit, before)
    following = position and f"{router.prefix}?limit={limit}&before={position}"
    return ExplanationPage(items=items, next=following)


@router.get("/{id}")
async def poll(explanation: Existing, store: Stored, prefer: Prefer = "") -> Explanation:
    return await _wait(store, explanation, prefer)


@router.get("/{id}/events", response_class=EventSourceResponse)
async def events(explanation: Existing, store: Stored) -> AsyncIterable[ServerSentEvent]:
    """The explanation after each change, until it ends."""
    async with aclosing(follow(store, explanation.id)) as changes:
        async for change in changes:
            yield ServerSentEvent(data=change)


@router.post("/{id}/cancel")
def cancel(id: str, store: Stored) -> Explanation:
    explanation = store.explanations.cancel(id) or store.explanations.get(id)
    if explanation.status != "canceled":
        raise SaliqError(Cause.CONFLICT, f"The explanation has already {explanation.status}.")
    return explanation


@router.delete("/{id}", status_code=204)
def erase(explanation: Existing, store: Stored) -> None:
    """Stop it, and remove its record, its image and its results."""
    store.explanations.erase(explanation)
