"""/v1/explanations: follow, cancel and erase."""

from collections.abc import AsyncIterable
from contextlib import aclosing, suppress

from fastapi import APIRouter, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from redis import RedisError

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Explanation
from saliq_service.api.routes import Existing, Serving, Stored, visible_entry
from saliq_service.api.routes.previews import coloured
from saliq_service.api.routes.waiting import PREFER, after_wait
from saliq_store import Store
from saliq_store.entries import Entry

router = APIRouter(prefix="/v1/explanations", tags=["explanations"])

ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}


@router.get("/{id}", response_model=Explanation, openapi_extra={"parameters": [ID, PREFER]})
async def poll(request: Request) -> Response:
    # This is by far the busiest route, so it does without dependencies and a second validation.
    entry = await visible_entry(request.path_params["id"], request)
    latest = await after_wait(request, entry.explanation)
    document = entry.document if latest is entry.explanation else latest.model_dump_json()
    return Response(document, media_type="application/json")


@router.get("/{id}/events", response_class=EventSourceResponse)
async def events(
    explanation: Existing, service: Serving, previews: bool = False
) -> AsyncIterable[ServerSentEvent]:
    """Stream the explanation after each change, until it ends.

    With `previews`, events named `preview` carry what `preview-map` gives. If the stream ends
    first, open another.
    """
    changes = service.follow(explanation.id, previews_after=0 if previews else None)
    with suppress(RedisError):
        async with aclosing(changes):
            async for change in changes:
                if isinstance(change, Explanation):
                    yield ServerSentEvent(data=change)
                else:
                    yield ServerSentEvent(data=await coloured(service, change), event="preview")


@router.post("/{id}/cancel")
def cancel(explanation: Existing, store: Stored) -> Explanation:
    return canceled(store, explanation.id).explanation


def canceled(store: Store, explanation_id: str) -> Entry:
    """Cancel the explanation, unless that has been done, and return it."""
    entry = store.lifecycle.cancel(explanation_id) or store.explanations.find(explanation_id)
    if entry is None:
        raise SaliqError(Cause.NOT_FOUND, f"There is no explanation {explanation_id!r}.")
    if (status := entry.explanation.status) != "canceled":
        raise SaliqError(Cause.CONFLICT, f"The explanation has already {status}.")
    return entry


@router.delete("/{id}", status_code=204)
def erase(explanation: Existing, store: Stored) -> None:
    """Stop the explanation, and remove its record, its name, its metadata and all its files."""
    store.explanations.erase(explanation.id)
