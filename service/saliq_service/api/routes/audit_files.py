"""An audit's files. A worker builds the summary once, and each request applies its own limits."""

from collections.abc import Callable, Mapping
from tempfile import TemporaryFile
from typing import Annotated, Any
from zipfile import ZipFile

from fastapi import APIRouter, Query, Request, Response

from saliq.audits.files import AuditFiles
from saliq.audits.summary import Summary
from saliq.records import signing
from saliq_schemas.audits import AuditFile, Thresholds
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.findings import PICTURE_FOLDER
from saliq_service.api import replies
from saliq_service.api.audit_summaries import with_summary
from saliq_service.api.lanes import Lane, while_connected
from saliq_service.api.routes import Serving, Stored, Value, in_turn, service_of
from saliq_service.api.routes.audits import PREFIX, Existing
from saliq_service.api.routes.views import PRIVATE
from saliq_store.audits import CONTRAST, AuditEntry
from saliq_workers.audit_outcomes import stored_file

router = APIRouter(prefix=PREFIX, tags=["audits"])

ZIP = "application/zip"
MEDIA_TYPES: dict[AuditFile, str] = {
    "summary.csv": "text/csv",
    "summary.jsonl": "text/plain",
    "findings.json": "application/json",
    "report.html": "text/html",
    "manifest": "application/json",
}
Limits = Annotated[Thresholds, Query()]


def _download(path: str, name: str, media_type: str) -> Callable[[Any], Any]:
    documented: dict[int | str, Any] = {200: {"content": {media_type: {}}}}
    return router.get(f"/{{id}}/{path}", name=name, response_class=Response, responses=documented)


async def _from_summary(
    request: Request, entry: AuditEntry, lane: Lane, use: Callable[[Summary], Value]
) -> Value:
    """Call a function with the audit's summary, unless the caller has hung up by then."""
    async with while_connected(request):
        return await with_summary(await service_of(request), entry.audit.id, lane, use)


def _add_route(name: AuditFile) -> None:
    @_download(name, f"audit_{name.replace('.', '_')}", MEDIA_TYPES[name])
    async def download(
        request: Request, entry: Existing, service: Serving, limits: Limits
    ) -> Response:
        """Download one of the audit's files.

        The reply is 409 until all explanations end, and is then held until the summary is built.
        """

        def make(summary: Summary) -> Response:
            files = AuditFiles(entry.audit, summary, limits)
            if name == "manifest":
                made = files.all(service.store.signing_keys.private())[name]
            else:
                made = files.unsigned(name)
            return replies.of_bytes(made, MEDIA_TYPES[name], PRIVATE)

        return await _from_summary(request, entry, "gathering", make)


for _name in MEDIA_TYPES:
    _add_route(_name)


@_download("summary.zip", "audit_summary_zip", ZIP)
async def all_files(
    request: Request, entry: Existing, service: Serving, limits: Limits
) -> Response:
    """Download the manifest and all that it signs, except the images' own results."""

    def make(summary: Summary) -> Response:
        key = service.store.signing_keys.private()
        return _zipped(AuditFiles(entry.audit, summary, limits).all(key))

    return await _from_summary(request, entry, "gathering", make)


@_download(f"{PICTURE_FOLDER}/{{picture}}", "audit_picture", "image/png")
async def picture(request: Request, entry: Existing, picture: str) -> Response:
    """Download a picture that `findings.json` names."""

    def find(summary: Summary) -> bytes | None:
        return summary.pictures.get(f"{PICTURE_FOLDER}/{picture}")

    if (file := await _from_summary(request, entry, "reading", find)) is None:
        raise SaliqError(Cause.NOT_FOUND, "The audit's findings have no such picture.")
    return replies.of_bytes(file, "image/png", PRIVATE)


@_download("contrast.zip", "audit_contrast", ZIP)
async def contrast(request: Request, entry: Existing, store: Stored, name: str) -> Response:
    """Download the record and the results that set an image's prediction against its true class."""

    def make() -> Response:
        item = store.audits.item(entry.audit.id, name)
        explanation = item and item.explanation
        if not explanation or not (record := stored_file(store, explanation, CONTRAST, "record")):
            raise SaliqError(Cause.NOT_FOUND, "The audit has no contrast under that name.")
        results = signing.read(record).digests.keys() - {"image"}
        files = {each: store.explanations.file(explanation, CONTRAST, each) for each in results}
        return _zipped(files | {"record": record})

    return await in_turn(request, "reading", make)


def _zipped(files: Mapping[str, bytes]) -> Response:
    with ZipFile(file := TemporaryFile(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return replies.of_file(file, ZIP, PRIVATE)
