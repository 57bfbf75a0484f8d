"""The signing key, and what is put together from an explanation's record."""

from functools import partial
from io import BytesIO
from zipfile import ZipFile

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from schemas.errors import Cause, Problem, SaliqError
from schemas.explanations import Explanation
from service.intake import DECODING
from service.routes import Calling, Existing, Stored, require_result
from store import Store
from workers.catalogue import find_model
from workers.evidence import report, signing

router = APIRouter(prefix="/v1", tags=["evidence"])


@router.get("/signing-key", response_class=PlainTextResponse)
def signing_key(store: Stored) -> PlainTextResponse:
    """The public keys in PEM, the newest first, as `saliq verify --key` reads them."""
    return PlainTextResponse(store.signing_keys.public())


@router.get("/explanations/{id}/report.html", response_class=HTMLResponse)
def explanation_report(explanation: Existing, store: Stored) -> HTMLResponse:
    require_result(explanation)
    with DECODING:
        page = report.render(partial(store.explanations.file, explanation.id))
    return HTMLResponse(page, headers={"Cache-Control": "private"})


@router.get(
    "/explanations/{id}/bundle.zip",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
def bundle(explanation: Existing, store: Stored, caller: Calling, model: bool = False) -> Response:
    """The record and all that it names. With `model`, which takes an admin, the ONNX file too."""
    require_result(explanation)
    if model and not caller.admin:
        raise SaliqError(Cause.FORBIDDEN, "Exporting a model takes an admin key.")
    read = partial(store.explanations.file, explanation.id)
    with ZipFile(file := BytesIO(), "w") as archive:
        archive.writestr("record", record := read("record"))
        for name in signing.read(record).digests:
            archive.writestr(name, read(name))
        if model:
            archive.writestr("model.onnx", _onnx(store, explanation))
    headers = {"Content-Disposition": f'attachment; filename="{explanation.id}.zip"'}
    return Response(file.getvalue(), headers=headers, media_type="application/zip")


def _onnx(store: Store, explanation: Explanation) -> bytes:
    entry = store.explanations.find(explanation.id)
    model = find_model(store, explanation.request.model or "")
    if not entry or not model or model.revision != entry.revision or model.url:
        raise SaliqError(Cause.CONFLICT, "Its model is behind a URL, or has been deleted.")
    if model.source == "built-in" and (reply := store.queue.ask("store_built_in", model.id)):
        raise Problem(**reply["problem"]).error()
    return store.models.file(model.revision)
