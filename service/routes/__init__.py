"""The API's routes. They read and enqueue; none runs a model."""

from typing import Annotated

from fastapi import Depends, Request

from schemas.endpoints import HostRule
from store import Store


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def _hosts(request: Request) -> HostRule:
    hosts: HostRule = request.app.state.hosts
    return hosts


Hosts = Annotated[HostRule, Depends(_hosts)]
Stored = Annotated[Store, Depends(_store)]
