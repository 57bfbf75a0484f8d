"""/v1/models"""

from hashlib import sha256
from uuid import uuid4

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from schemas.errors import Cause, Problem, SaliqError
from schemas.explanations import now
from schemas.limits import MAX_MODEL_BYTES
from schemas.models import Model, ModelList, ModelUpload
from service.bodies import documented_body, read_body
from service.routes import Stored
from store import Store
from store.models import id_taken
from workers.catalogue import built_in_models, find_model

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.post(
    "",
    status_code=201,
    max_body_size=MAX_MODEL_BYTES,
    openapi_extra=documented_body(ModelUpload, "file"),
)
async def add_model(request: Request, response: Response, store: Stored) -> Model:
    """Register an ONNX file. The reply comes once a worker has run it on test images."""
    upload, onnx = await read_body(request, ModelUpload, "file")
    if not onnx:
        raise SaliqError(Cause.INVALID_REQUEST, "file: an ONNX file is needed.")
    response.headers["Location"] = f"{router.prefix}/{upload.id}"
    return await run_in_threadpool(_register, store, upload, onnx)


def _register(store: Store, upload: ModelUpload, onnx: bytes) -> Model:
    if find_model(store, upload.id):
        raise id_taken(upload.id)
    revision = uuid4().hex
    store.models.put_file(revision, onnx)
    try:
        reply = store.queue.ask("check_model", revision, upload.spec.model_dump_json())
        if reply is None:
            raise SaliqError(Cause.INVALID_MODEL, "The model crashed the worker that checked it.")
        if "problem" in reply:
            raise Problem(**reply["problem"]).error()
        model = Model(
            id=upload.id,
            source="upload",
            sha256=sha256(onnx).hexdigest(),
            created_at=now(),
            revision=revision,
            spec=reply["spec"],
        )
        store.models.add(model)
    except SaliqError:
        store.models.delete_file(revision)
        raise
    return model


@router.get("")
def list_models(store: Stored) -> ModelList:
    return ModelList(items=[*built_in_models().values(), *store.models.all()])


@router.get("/{id}")
def get_model(id: str, store: Stored) -> Model:
    if model := find_model(store, id):
        return model
    raise SaliqError(Cause.NOT_FOUND, f"There is no model {id!r}.")


@router.delete("/{id}", status_code=204)
def delete_model(id: str, store: Stored) -> None:
    """Finished explanations stay. Those still queued for this model fail."""
    model = get_model(id, store)
    if model.source == "built-in":
        raise SaliqError(Cause.CONFLICT, f"{id!r} is built in and cannot be deleted.")
    store.models.delete(model)
