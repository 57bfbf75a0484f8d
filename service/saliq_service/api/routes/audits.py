"""/v1/audits: one request for many images, summed up and signed."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from saliq.audits.summaries import AuditFiles
from saliq_schemas.audits import Audit, AuditFile, AuditImage, AuditRequest, Thresholds
from saliq_schemas.explanations import Explanation, ExplanationRequest
from saliq_schemas.limits import MAX_IMAGE_BODY_BYTES
from saliq_service.api import audits, intake, replies
from saliq_service.api.openapi import documented_body
from saliq_service.api.routes import Calling, Serving, Stored, in_turn
from saliq_service.api.uploads import with_image
from saliq_store.audits import AuditEntry, no_audit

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


@router.post("", status_code=201, max_body_size=2**16)
def begin_audit(
    asked: AuditRequest, response: Response, service: Serving, caller: Calling
) -> Audit:
    """Begin an audit. Its images follow, one request each."""
    _, model, _ = intake.admit(service, ExplanationRequest(**asked.model_dump()))
    audit, revision = Audit(request=asked), model.revision if model else ""
    service.store.audits.add(AuditEntry(audit=audit, owner=caller.name, revision=revision))
    response.headers["Location"] = f"{router.prefix}/{audit.id}"
    return audit


@router.get("")
def list_audits(
    store: Stored, caller: Calling, skip: Annotated[int, Query(ge=0, le=10**9)] = 0
) -> list[Audit]:
    """List the audits, a hundred at a time and the newest first."""
    return [entry.audit for entry in store.audits.newest(caller.visible_owner, skip, 100)]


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
    """Add an image, which is safe to repeat.

    A changed image replaces the one of its name, but not that one's doubts.
    """
    return await with_image(
        service,
        request,
        AuditImage,
        lambda named, image, _: audits.add(service, entry, named, image),
    )


def _add_route(name: AuditFile) -> None:
    @router.get(
        f"/{{id}}/{name}",
        name=f"audit_{name.replace('.', '_')}",
        response_class=Response,
        responses={200: {"content": {MEDIA_TYPES[name]: {}}}},
    )
    async def download(
        request: Request, entry: Existing, store: Stored, limits: Annotated[Thresholds, Query()]
    ) -> Response:
        """Download one of the audit's files. The reply is 409 until all explanations end."""

        def make() -> Response:
            rows = audits.rows(store, entry.audit.id, limits)
            overlay = partial(audits.overlay, store)
            files = AuditFiles(entry.audit, rows, limits, overlay, store.signing_keys.private())
            return replies.of_bytes(files.make(name), MEDIA_TYPES[name], {})

        return await in_turn(request, "gathering", make)


for _name in MEDIA_TYPES:
    _add_route(_name)


@router.delete("/{id}/images", status_code=204)
def erase_image(entry: Existing, store: Stored, name: str) -> None:
    """Erase one image with its explanation. Its row stays, and counts as not explained."""
    audits.take_out(store, entry.audit.id, name)


@router.delete("/{id}", status_code=204)
async def erase_audit(entry: Existing, service: Serving) -> None:
    """Erase the audit with all its explanations."""
    await service.run("gathering", audits.erase, service.store, entry)
