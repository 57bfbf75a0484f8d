"""KServe's `POST /v1/models/{id}:explain`: ordinary explanations, submitted and waited for."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import anyio
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Explanation, ExplanationRequest
from saliq_schemas.kserve import ExplainCall, ExplainReply
from saliq_schemas.limits import MAX_IMAGE_BODY_BYTES, MAX_WAIT_SECONDS
from saliq_schemas.models import FullSpec
from saliq_schemas.plans import Plan
from saliq_service.api import instances, intake, replies, uploads
from saliq_service.api.child_process import in_child_process
from saliq_service.api.lanes import in_thread, while_connected
from saliq_service.api.openapi import documented_body
from saliq_service.api.routes import Calling, Serving, require_result
from saliq_service.api.routes.models import existing_model
from saliq_service.api.routes.waiting import ended_within
from saliq_service.api.service import Service
from saliq_service.fields import JsonCount
from saliq_store import Store

router = APIRouter(prefix="/v1/models", tags=["kserve"])

FEW_VALUES = 250_000
"""A thread parses a tensor of 224 × 224 without holding up the event loop."""


@router.post(
    "/{id}:explain",
    response_model=ExplainReply,
    max_body_size=MAX_IMAGE_BODY_BYTES,
    openapi_extra=documented_body(ExplainCall),
)
async def kserve_explain(id: str, request: Request, service: Serving, caller: Calling) -> Response:
    """Explain each instance, and answer when all are done."""
    with TemporaryDirectory(prefix="saliq-") as scratch:
        body = Path(scratch, "body")
        count = await _receive(request, body)
        model = await run_in_threadpool(existing_model, service.store, id)
        async with while_connected(request):
            plan, files = await _unpack(service, body, count, model.spec)
            queued = await _submit(service, caller.name, id, model.revision, plan, files)
    deadline = monotonic() + MAX_WAIT_SECONDS
    async with while_connected(request):
        ended = [await ended_within(service, each, _left(deadline)) for each in queued]
    _require_results(ended)
    return replies.of_json(service, _reply(service.store, ended), {})


def _left(deadline: float) -> float:
    """Leave time to read each explanation's present state, even after the deadline."""
    return max(0.1, deadline - monotonic())


async def _receive(request: Request, body: Path) -> JsonCount:
    count = JsonCount()
    async with await anyio.open_file(body, "wb") as file:
        async for piece in request.stream():
            count.add(piece)
            await file.write(piece)
    count.require_few_but_tensors()
    return count


async def _unpack(
    service: Service, body: Path, count: JsonCount, spec: FullSpec
) -> tuple[Plan, list[Path]]:
    if count.values <= FEW_VALUES and uploads.lane_for(body.stat().st_size) == "uploads":
        return await service.run("uploads", instances.unpack, body, spec)
    async with service.turn("large uploads"):
        return await in_child_process(instances.unpack_alone, body, spec)


async def _submit(
    service: Service, owner: str, model_id: str, revision: str, plan: Plan, files: list[Path]
) -> list[Explanation]:
    """Queue all of the instances or none, for the version by whose spec they were unpacked."""
    queued: list[Explanation] = []

    def accept(file: Path) -> None:
        asked = ExplanationRequest(model=model_id, **plan.model_dump())
        image = file.read_bytes()
        try:
            queued.append(intake.accept(service, owner, asked, image, pinned=revision, waits=True))
        except SaliqError as error:
            raise instances.at_instance(len(queued), error) from None

    try:
        for file in files:
            await service.run(uploads.lane_for(file.stat().st_size), accept, file)
    except BaseException:
        with anyio.CancelScope(shield=True):
            for each in queued:
                await in_thread(service.store.explanations.erase, each.id)
        raise
    return queued


def _require_results(ended: list[Explanation]) -> None:
    for each in ended:
        if each.error:
            raise each.error.error()
        if not each.ended:
            paths = ", ".join(other.links["self"] for other in ended)
            raise SaliqError(Cause.UNAVAILABLE, f"They have not all ended. Poll {paths}.")
        require_result(each)


def _reply(store: Store, ended: list[Explanation]) -> Iterator[bytes]:
    """Yield an `ExplainReply` in pieces, with one map at hand at a time."""
    predictions = [result.top or [result.target] for result in map(require_result, ended)]
    yield b'{"predictions":' + to_json(predictions) + b',"explanations":['
    for place, each in enumerate(ended):
        if place:
            yield b","
        yield from replies.MapRows(store.explanations.file(each.id, "map.npy")).after(each)
    yield b"]}"
