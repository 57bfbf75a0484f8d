"""/v1/models"""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from uuid import uuid4

from fastapi import APIRouter, Depends, Request, Response

from saliq.models.builtin.catalogue import built_in_models
from saliq.models.files.names import checkpoint_in, laid_out
from saliq.models.remote.protocols import admit_url
from saliq_schemas.endpoints import Endpoint
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import now
from saliq_schemas.limits import MAX_MODEL_BYTES
from saliq_schemas.models import (
    Credentials,
    Model,
    ModelList,
    ModelUpload,
    ServedModel,
    VersionUpload,
    versioned,
)
from saliq_service.api.lanes import in_thread
from saliq_service.api.openapi import documented_body
from saliq_service.api.routes import Serving, Stored, require_admin
from saliq_service.api.service import Service
from saliq_service.bodies import is_form, read_parts
from saliq_service.fields import validated
from saliq_store import Store
from saliq_store.blobs import Content
from saliq_store.models import MAIN, id_taken
from saliq_workers.catalogue import find_model, missing, versions_of

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.post(
    "",
    dependencies=[Depends(require_admin)],
    status_code=201,
    max_body_size=MAX_MODEL_BYTES,
    openapi_extra=documented_body(ModelUpload, "file", several=True),
)
async def add_model(request: Request, response: Response, service: Serving) -> ServedModel:
    """Register ONNX files, a hub repository or a URL, once a worker has tried it on test images.

    Repeat `file` for external weights, config files and `labels.txt` or `labels.json`.
    A checkpoint of transformers or timm, uploaded or on the hub, is exported to ONNX.
    """
    async with _upload(request) as (upload, files):
        response.headers["Location"] = f"{router.prefix}/{upload.id}"
        return await in_thread(_register, service, upload, files, False)


@router.put(
    "/{id}",
    dependencies=[Depends(require_admin)],
    status_code=201,
    max_body_size=MAX_MODEL_BYTES,
    openapi_extra=documented_body(VersionUpload, "file", several=True),
)
async def add_version(
    id: str, request: Request, response: Response, service: Serving
) -> ServedModel:
    """Register the next version of a model, which its bare id then means.

    It takes nothing over from the versions before it. Those stay, as `ID@N`.
    """
    async with _upload(request, id) as (upload, files):
        model = await in_thread(_register, service, upload, files, True)
    response.headers["Location"] = f"{router.prefix}/{versioned(model.id, model.version)}"
    return model


@asynccontextmanager
async def _upload(
    request: Request, id: str | None = None
) -> AsyncIterator[tuple[ModelUpload, Mapping[str, Content]]]:
    """Yield the body's fields and its files. `id` is the one in the path, if that has one."""
    async with read_parts(request, "file") as (fields, parts):
        if id is not None and fields.setdefault("id", id) != id:
            raise SaliqError(Cause.INVALID_REQUEST, "id: it differs from the one in the path.")
        upload = await in_thread(partial(validated, ModelUpload, fields, form=is_form(request)))
        if sum(map(bool, (parts, upload.url, upload.hub))) != 1:
            raise SaliqError(
                Cause.INVALID_REQUEST, "Give either an ONNX `file` in a form, a `hub` or a `url`."
            )
        files = {part.filename or "": part.file for part in parts}
        if len(files) < len(parts):
            raise SaliqError(Cause.INVALID_REQUEST, "file: each needs a name of its own.")
        yield upload, files


def _register(
    service: Service, upload: ModelUpload, files: Mapping[str, Content], new_version: bool
) -> ServedModel:
    store, spec, revision = service.store, upload.spec, uuid4().hex
    checkpoint: Mapping[str, Content] = {}
    store.installation.require_sound()
    if upload.id in built_in_models():
        raise SaliqError(Cause.CONFLICT, f"id: {upload.id!r} is built in. Choose another id.")
    if not new_version and find_model(store, upload.id):
        raise id_taken(upload.id)
    if upload.url:
        endpoint, spec = admit_url(upload.url, spec, service.hosts)
        files = {MAIN: endpoint.model_dump_json().encode()}
        origin = {"source": "url", "url": endpoint.public_url}
    else:
        spec.require_local()
        origin = {"source": "upload" if files else "hub"}
        checkpoint = checkpoint_in(files, spec.file)
        files = laid_out(files, spec.file, MAIN) if files and not checkpoint else {}
    # PyTorch weights get a draft of their own, which is never kept. The model is their export.
    weights = uuid4().hex if checkpoint else ""
    weights_draft = store.models.draft(weights, checkpoint) if checkpoint else nullcontext()
    with store.models.draft(revision, files), weights_draft:
        stated = spec.model_dump_json(exclude_unset=True)  # Config files may fill in the rest.
        reply = store.queue.ask("check_model", revision, stated, upload.hub or "", weights)
        model = Model(id=upload.id, created_at=now(), revision=revision, **origin | reply)
        model = store.models.add(model, new_version=new_version)
    return _served(store, model)


@router.get("")
def list_models(store: Stored) -> ModelList:
    """List the newest version of each model."""
    return ModelList(items=[*built_in_models().values(), *store.models.all()])


@router.get("/{id}")
def get_model(id: str, store: Stored) -> ServedModel:
    """Get a model with its spec: the newest version, or the one that `ID@N` names."""
    return _served(store, existing_model(store, id))


@router.get("/{id}/versions")
def list_versions(id: str, store: Stored) -> ModelList:
    """List a model's versions, the newest first."""
    return ModelList(items=[*versions_of(store, existing_model(store, id).id)])


def existing_model(store: Store, name: str) -> Model:
    if model := find_model(store, name):
        return model
    raise SaliqError(Cause.NOT_FOUND, missing(store, name))


def _served(store: Store, model: Model) -> ServedModel:
    return ServedModel(**dict(model), name=model.id, ready=bool(store.queue.workers()))


@router.put(
    "/{id}/credentials",
    status_code=204,
    dependencies=[Depends(require_admin)],
    max_body_size=2**16,
)
async def replace_credentials(id: str, new: Credentials, service: Serving) -> None:
    """Replace a URL's credentials, once a worker has tried the new ones on test images.

    Queued and running explanations go on with them.
    """
    await in_thread(_replace_credentials, service, id, new)


def _replace_credentials(service: Service, model_id: str, new: Credentials) -> None:
    store = service.store
    model = existing_model(store, model_id)
    if not model.url:
        raise SaliqError(Cause.CONFLICT, f"{model_id!r} is not behind a URL.")
    old = Endpoint.model_validate_json(store.models.endpoint(model.revision))
    endpoint = Endpoint.of(
        old.url if new.url is None else new.url, old.headers if new.headers is None else new.headers
    )
    if endpoint.public_url != old.public_url:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            f"url: only its user, password and query may differ from {old.public_url}. "
            "Register another address as a new version.",
        )
    service.hosts.check(endpoint.url)
    stored, trial = endpoint.model_dump_json().encode(), uuid4().hex
    with store.models.trial(trial, {MAIN: stored}):
        stated = model.spec.stated().model_dump_json(exclude_none=True)
        store.queue.ask("check_model", trial, stated, "", "")
    store.models.replace_endpoint(model, stored)


@router.delete("/{id}", status_code=204, dependencies=[Depends(require_admin)])
def delete_model(id: str, store: Stored) -> None:
    """Delete all versions of a model, or the one that `ID@N` names.

    Finished explanations stay. Those still queued for a deleted version fail.
    """
    if existing_model(store, id).source == "built-in":
        raise SaliqError(Cause.CONFLICT, f"{id!r} is built in and cannot be deleted.")
    store.models.delete(id)
