"""/v1/audits: one request for many images, summed up and signed."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from schemas.audits import OF_THE_IMAGE, Audit, AuditFile, AuditImage, AuditRequest, Row, Thresholds
from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation, ExplanationRequest
from schemas.limits import MAX_IMAGE_BODY_BYTES
from service import intake
from service.bodies import read_body
from service.openapi import documented_body
from service.routes import Calling, Service, Serving, Stored
from store import Store
from store.audits import AuditEntry, Item, no_audit
from workers.evidence import audit_rows
from workers.evidence.audit_files import AuditFiles

router = APIRouter(prefix="/v1/audits", tags=["audits"])

MEDIA_TYPES: dict[AuditFile, str] = {
    "summary.csv": "text/csv",
    "summary.jsonl": "text/plain",
    "report.html": "text/html",
    "manifest": "application/json",
}


def _existing(id: str, store: Stored, caller: Calling) -> AuditEntry:
    if (entry := store.audits.find(id)) and caller.sees(entry.owner):
        return entry
    raise no_audit(id)


Existing = Annotated[AuditEntry, Depends(_existing)]


@router.post("", status_code=201, max_body_size=2**20)
def begin_audit(
    asked: AuditRequest, response: Response, service: Serving, caller: Calling
) -> Audit:
    """Begin an audit. Its images follow, one request each."""
    _, revision, _ = intake.admit(service, ExplanationRequest(**asked.model_dump()))
    audit = Audit(request=asked)
    service.store.audits.add(AuditEntry(audit=audit, owner=caller.name, revision=revision))
    response.headers["Location"] = f"{router.prefix}/{audit.id}"
    return audit


@router.get("")
def list_audits(
    store: Stored, caller: Calling, skip: Annotated[int, Query(ge=0, le=10**9)] = 0
) -> list[Audit]:
    """A hundred at a time, newest first."""
    return store.audits.newest(caller.name, skip, 100)


@router.get("/{id}")
def get_audit(entry: Existing) -> Audit:
    return entry.audit


@router.post(
    "/{id}/images",
    status_code=202,
    max_body_size=MAX_IMAGE_BODY_BYTES,
    openapi_extra=documented_body(AuditImage, "image"),
)
async def add_image(request: Request, entry: Existing, service: Serving) -> Explanation:
    """Safe to repeat. A changed image, or one that failed, replaces the earlier one of its name."""
    named, image = await read_body(request, AuditImage, "image")
    return await run_in_threadpool(_add, service, entry, named, image)


def _add(service: Service, entry: AuditEntry, named: AuditImage, image: bytes) -> Explanation:
    store, audit = service.store, entry.audit
    fields = audit.request.model_dump() | {"expected": named.expected, "priority": "batch"}
    asked = ExplanationRequest(**fields)
    item = Item(fingerprint=intake.fingerprint(asked, image))
    earlier = store.audits.item(audit.id, named.name) or Item(fingerprint="")
    found = earlier.explanation and store.explanations.find(earlier.explanation)
    usable = found and found.explanation.status not in ("failed", "canceled")
    if found and usable and earlier.fingerprint == item.fingerprint:
        return found.explanation
    if intake.admit(service, asked.model_copy())[1] != entry.revision:
        raise SaliqError(Cause.CONFLICT, "The model has been replaced since the audit began.")

    def replace_with(**outcome: str) -> None:
        if not store.audits.put(audit.id, named.name, item.model_copy(update=outcome)):
            store.explanations.erase(outcome.get("explanation", "none"))
            raise no_audit(audit.id)
        if earlier.explanation:
            store.explanations.erase(earlier.explanation)

    try:
        key = f"{audit.id} {named.name} {item.fingerprint} {earlier.explanation}"
        explanation = intake.accept(service, entry.owner, asked, image, key, waits=False)
    except SaliqError as error:
        if error.cause in OF_THE_IMAGE:
            replace_with(error=str(error))
        raise
    replace_with(explanation=explanation.id)
    return explanation


def _row(store: Store, name: str, item: Item, thresholds: Thresholds) -> Row:
    found = store.explanations.find(item.explanation) if item.explanation else None
    if found is None:
        return Row(name=name, error=item.error or "Its explanation has been erased.")
    if not (explanation := found.explanation).ended:
        raise SaliqError(Cause.CONFLICT, f"{name!r} is still {explanation.status}.")
    if explanation.result is None:
        return Row(name=name, error=explanation.error.detail if explanation.error else "Canceled.")
    return audit_rows.row(name, store.explanations.file(found.id, "record"), thresholds)


def _add_route(name: AuditFile) -> None:
    @router.get(
        f"/{{id}}/{name}",
        name=f"audit_{name.replace('.', '_')}",
        response_class=Response,
        responses={200: {"content": {MEDIA_TYPES[name]: {}}}},
    )
    def download(
        entry: Existing, store: Stored, limits: Annotated[Thresholds, Query()]
    ) -> Response:
        """409 until every image's explanation has ended."""

        def overlay(row: Row) -> bytes:
            return store.explanations.file(row.explanation or "", "overlay.png")

        rows = [_row(store, *each, limits) for each in store.audits.items(entry.audit.id).items()]
        files = AuditFiles(entry.audit, rows, limits, overlay, store.signing_keys.private())
        return Response(files.make(name), media_type=MEDIA_TYPES[name])


for _name in MEDIA_TYPES:
    _add_route(_name)


@router.delete("/{id}/images", status_code=204)
def erase_image(entry: Existing, store: Stored, name: str) -> None:
    """Take one image out of the audit, and erase its explanation."""
    if (item := store.audits.item(entry.audit.id, name)) is None:
        raise SaliqError(Cause.NOT_FOUND, "The audit has no image of that name.")
    if item.explanation:
        store.explanations.erase(item.explanation)
    store.audits.remove(entry.audit.id, name)


@router.delete("/{id}", status_code=204)
def erase_audit(entry: Existing, store: Stored) -> None:
    """Erase it with all its explanations."""
    for item in store.audits.items(entry.audit.id).values():
        if item.explanation:
            store.explanations.erase(item.explanation)
    store.audits.delete(entry)
