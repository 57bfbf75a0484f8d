"""The signing key, and what is put together from an explanation's record."""

from functools import partial
from pathlib import PurePosixPath
from tempfile import TemporaryFile
from zipfile import ZipFile

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from saliq.records import signing
from saliq.rendering import report
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Explanation
from saliq_schemas.records import BUNDLED_MODEL
from saliq_service.api import replies
from saliq_service.api.routes import Calling, Existing, Stored, in_turn, require_result
from saliq_service.api.routes.views import PRIVATE, drawn
from saliq_store import Store
from saliq_store.models import MAIN
from saliq_workers.catalogue import find_revision

router = APIRouter(prefix="/v1", tags=["evidence"])


@router.get("/signing-key", response_class=PlainTextResponse)
def signing_key(store: Stored) -> PlainTextResponse:
    """Get the public keys in PEM, the newest first, as `saliq verify --key` reads them."""
    store.installation.require_sound()
    return PlainTextResponse(store.signing_keys.public())


@router.get("/explanations/{id}/report.html", response_class=HTMLResponse)
async def explanation_report(request: Request, explanation: Existing) -> HTMLResponse:
    require_result(explanation)
    return HTMLResponse(await drawn(request, explanation, report.render), headers=PRIVATE)


@router.get(
    "/explanations/{id}/bundle.zip",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
async def bundle(
    request: Request, explanation: Existing, store: Stored, caller: Calling, model: bool = False
) -> Response:
    """Download the record and all that it names.

    With `model`, which takes an admin's key, the ONNX files come too.
    """
    require_result(explanation)
    if model and not caller.admin:
        raise SaliqError(Cause.FORBIDDEN, "Exporting a model takes an admin key.")
    return await in_turn(request, "gathering", _bundle, store, explanation, model)


def _bundle(store: Store, explanation: Explanation, model: bool) -> Response:
    read, file = partial(store.explanations.file, explanation.id), TemporaryFile()  # noqa: SIM115
    with ZipFile(file, "w") as archive:
        record = read("record")
        archive.writestr("record", record)
        for name in signing.read(record).digests:
            archive.writestr(name, read(name))
        if model:
            _add_model(archive, store, explanation)
    headers = {"Content-Disposition": f'attachment; filename="{explanation.id}.zip"'}
    return replies.of_file(file, "application/zip", headers)


def _add_model(archive: ZipFile, store: Store, explanation: Explanation) -> None:
    entry = store.explanations.find(explanation.id)
    model = entry and find_revision(store, explanation.request.model or "", entry.revision)
    if not model or model.url:
        raise SaliqError(Cause.CONFLICT, "Its model is behind a URL, or has been deleted.")
    if model.source == "built-in":
        store.queue.ask("store_built_in", model.id)
    with store.models.on_disk(model.revision) as folder:
        archive.write(folder / MAIN, BUNDLED_MODEL)
        for name in model.data_files:
            archive.write(folder / name, PurePosixPath(BUNDLED_MODEL).parent / name)
