"""/v1/models"""

from hashlib import sha256
from typing import Any
from uuid import uuid4

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool

from schemas.endpoints import HostRule
from schemas.errors import Cause, Problem, SaliqError
from schemas.explanations import now
from schemas.limits import MAX_MODEL_BYTES
from schemas.models import Model, ModelList, ModelUpload
from service.bodies import documented_body, read_body
from service.routes import Calling, Serving, Stored
from store import Store
from store.models import id_taken
from workers.blackbox.remote.protocols import admit_url
from workers.catalogue import built_in_models, find_model

router = APIRouter(prefix="/v1/models", tags=["models"])


async def _require_admin(caller: Calling) -> None:
    if not caller.admin:
        raise SaliqError(Cause.FORBIDDEN, "Changing models takes an admin key.")


@router.post(
    "",
    dependencies=[Depends(_require_admin)],
    status_code=201,
    max_body_size=MAX_MODEL_BYTES,
    openapi_extra=documented_body(ModelUpload, "file", needed=False),
)
async def add_model(request: Request, response: Response, service: Serving) -> Model:
    """Register an ONNX file or a URL. The reply comes once a worker has tried it on test images."""
    upload, file = await read_body(request, ModelUpload, "file")
    if bool(file) == bool(upload.url):
        raise SaliqError(Cause.INVALID_REQUEST, "Give either an ONNX `file` or a `url`.")
    response.headers["Location"] = f"{router.prefix}/{upload.id}"
    return await run_in_threadpool(_register, service.store, service.hosts, upload, file)


def _register(store: Store, hosts: HostRule, upload: ModelUpload, file: bytes) -> Model:
    if find_model(store, upload.id):
        raise id_taken(upload.id)
    spec, revision = upload.spec, uuid4().hex
    if upload.url:
        endpoint, spec = admit_url(upload.url, spec, hosts)
        file = endpoint.model_dump_json().encode()
        origin: dict[str, Any] = {"source": "url", "url": endpoint.public_url}
    else:
        origin = {"source": "upload", "sha256": sha256(file).hexdigest()}
        spec.require_local()
    with store.models.draft(revision, file):
        reply = store.queue.ask("check_model", revision, spec.model_dump_json())
        if "problem" in reply:
            raise Problem(**reply["problem"]).error()
        model = Model(id=upload.id, created_at=now(), revision=revision, **origin | reply)
        store.models.add(model)
    return model


@router.get("")
def list_models(store: Stored) -> ModelList:
    return ModelList(items=[*built_in_models().values(), *store.models.all()])


@router.get("/{id}")
def get_model(id: str, store: Stored) -> Model:
    if model := find_model(store, id):
        return model
    raise SaliqError(Cause.NOT_FOUND, f"There is no model {id!r}.")


@router.delete("/{id}", status_code=204, dependencies=[Depends(_require_admin)])
def delete_model(id: str, store: Stored) -> None:
    """Finished explanations stay. Those still queued for this model fail."""
    model = get_model(id, store)
    if model.source == "built-in":
        raise SaliqError(Cause.CONFLICT, f"{id!r} is built in and cannot be deleted.")
    store.models.delete(model)
