"""Reading a request's body. It waits on disk for its turn, so a slow one costs no memory."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import TypeVar

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from saliq_service.api.lanes import Lane, in_thread
from saliq_service.api.service import Service
from saliq_service.bodies import read_body
from saliq_service.fields import Fields

Value = TypeVar("Value")

PIECE_BYTES = 2**18
LARGE_BYTES = 16 * 2**20


def lane_for(size: int) -> Lane:
    return "large uploads" if size > LARGE_BYTES else "uploads"


async def with_image(
    service: Service,
    request: Request,
    schema: type[Fields],
    use: Callable[[Fields, bytes, bytes | None], Value],
) -> Value:
    """Read a body of fields and images in the key's turn, and `use` them in a thread."""
    async with _stored(request) as stored, service.turn(lane_for(stored.size)):
        replayed = Request(request.scope, stored.receive)
        return await in_thread(use, *await read_body(replayed, schema, "image"))


@dataclass
class _StoredBody:
    file: UploadFile
    size: int

    async def receive(self) -> Message:
        piece = await self.file.read(PIECE_BYTES)
        return {"type": "http.request", "body": piece, "more_body": bool(piece)}


@asynccontextmanager
async def _stored(request: Request) -> AsyncIterator[_StoredBody]:
    with SpooledTemporaryFile(PIECE_BYTES) as spool:
        file = UploadFile(spool)  # type: ignore[arg-type]
        async for piece in request.stream():
            await file.write(piece)
        size = spool.tell()
        await file.seek(0)
        yield _StoredBody(file, size)
