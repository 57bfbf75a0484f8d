"""The API's routes. They read and enqueue; none runs a model."""

from dataclasses import dataclass
from threading import Event
from typing import Annotated

from fastapi import Depends, Request

from schemas.endpoints import HostRule
from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation, Result
from schemas.settings import Settings
from service.access.guard import Caller
from store import Store
from store.entries import Entry


@dataclass(frozen=True)
class Service:
    store: Store
    settings: Settings
    hosts: HostRule
    stopping: Event


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _store(request: Request) -> Store:
    return (await service_of(request)).store


async def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


async def visible_entry(id: str, request: Request) -> Entry:
    """Another key's explanation looks just like one that is not there."""
    entry = await (await _store(request)).changes.find(id)
    if entry is None or not (await caller_of(request)).sees(entry.owner):
        raise SaliqError(Cause.NOT_FOUND, f"There is no explanation {id!r}.")
    return entry


async def _existing(id: str, request: Request) -> Explanation:
    return (await visible_entry(id, request)).explanation


def require_result(explanation: Explanation) -> Result:
    if explanation.result is None:
        raise SaliqError(Cause.CONFLICT, f"It has no results: the status is {explanation.status}.")
    return explanation.result


Serving = Annotated[Service, Depends(service_of)]
Stored = Annotated[Store, Depends(_store)]
Calling = Annotated[Caller, Depends(caller_of)]
Existing = Annotated[Explanation, Depends(_existing)]
