"""The API's routes. They read and enqueue; none runs a model."""

from typing import Annotated

from fastapi import Depends, Request

from store import Store


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


Stored = Annotated[Store, Depends(_store)]
