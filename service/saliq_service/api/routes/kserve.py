"""KServe's `POST /v1/models/{id}:explain`: ordinary explanations, submitted and waited for."""

import asyncio
from contextlib import ExitStack
from io import BytesIO
from typing import Any

import numpy as np
from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from saliq.imaging import framing
from saliq.models.preprocessing import pixels_of
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Explanation, ExplanationRequest
from saliq_schemas.kserve import ExplainCall, ExplainReply, MappedExplanation
from saliq_schemas.limits import MAX_IMAGE_BODY_BYTES, MAX_WAIT_SECONDS
from saliq_schemas.models import FullSpec
from saliq_schemas.text import from_base64
from saliq_service.api import intake
from saliq_service.api.openapi import documented_body
from saliq_service.api.routes import Calling, Serving, require_result
from saliq_service.api.routes.models import get_model
from saliq_service.api.routes.waiting import ended_within
from saliq_service.api.service import Service
from saliq_service.bodies import read_json, validated
from saliq_store import Store

router = APIRouter(prefix="/v1/models", tags=["kserve"])


@router.post(
    "/{id}:explain", max_body_size=MAX_IMAGE_BODY_BYTES, openapi_extra=documented_body(ExplainCall)
)
async def kserve_explain(
    id: str, request: Request, service: Serving, caller: Calling
) -> ExplainReply:
    """Explain each instance, and answer when all are done."""
    call = validated(request, ExplainCall, await read_json(request))
    queued = await run_in_threadpool(_submit, service, caller.name, id, call)
    ended = await asyncio.gather(*(ended_within(service, e, MAX_WAIT_SECONDS) for e in queued))
    return await run_in_threadpool(_reply, service.store, ended)


def _submit(service: Service, owner: str, model_id: str, call: ExplainCall) -> list[Explanation]:
    """Queue all of the instances, or none of them."""
    spec, queued = get_model(model_id, service.store).spec, []
    with ExitStack() as undo:
        for place, instance in enumerate(call.instances):
            asked = ExplanationRequest(model=model_id, **call.parameters.model_dump())
            try:
                image = _file(instance, spec)
                queued.append(intake.accept(service, owner, asked, image, waits=True))
            except SaliqError as error:
                raise SaliqError(error.cause, f"instances[{place}]: {error}") from None
            undo.callback(service.store.explanations.erase, queued[-1].id)
        undo.pop_all()
    return queued


def _file(instance: Any, spec: FullSpec) -> bytes:
    if isinstance(instance, dict):  # {"image_bytes": {"b64": …}, "key": …} and its relatives.
        named = [instance[name] for name in instance.keys() - {"key"}]
        if len(named) != 1:
            raise SaliqError(Cause.INVALID_IMAGE, "one image is needed, under any one name.")
        return _file(named[0], spec)
    if isinstance(instance, str):
        return from_base64(instance, "b64")
    if spec.protocol == "gate":
        raise SaliqError(
            Cause.INVALID_IMAGE, 'a gate does not tell its normalisation: send {"b64": a file}.'
        )
    return framing.unfit(pixels_of(instance, spec), spec)


def _reply(store: Store, ended: list[Explanation]) -> ExplainReply:
    reply = ExplainReply(predictions=[], explanations=[])
    for each in ended:
        if each.error:
            raise each.error.error()
        if not each.ended:
            paths = ", ".join(other.links["self"] for other in ended)
            raise SaliqError(Cause.UNAVAILABLE, f"They have not all ended. Poll {paths}.")
        result = require_result(each)
        saliency = np.load(BytesIO(store.explanations.file(each.id, "map.npy")))
        reply.predictions.append(result.top or [result.target])
        reply.explanations.append(MappedExplanation(**dict(each), map=saliency.tolist()))
    return reply
