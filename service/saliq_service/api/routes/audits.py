"""/v1/audits: one request for many images, summed up and signed."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from saliq_schemas.audits import Audit, AuditImage, AuditRequest, AuditState
from saliq_schemas.explanations import Explanation, ExplanationRequest
from saliq_schemas.limits import MAX_IMAGE_BODY_BYTES
from saliq_service.api import audit_summaries, audits, intake
from saliq_service.api.audit_summaries import state_of
from saliq_service.api.openapi import documented_body
from saliq_service.api.routes import Calling, Serving, Stored
from saliq_service.api.uploads import with_image
from saliq_store.audits import AuditEntry, no_audit

PREFIX = "/v1/audits"
router = APIRouter(prefix=PREFIX, tags=["audits"])


def visible_audit(id: str, store: Stored, caller: Calling) -> AuditEntry:
    if (entry := store.audits.find(id)) and caller.sees(entry.owner):
        return entry
    raise no_audit(id)


Existing = Annotated[AuditEntry, Depends(visible_audit)]


@router.post("", status_code=201, max_body_size=2**16)
def begin_audit(
    asked: AuditRequest, response: Response, service: Serving, caller: Calling
) -> AuditState:
    """Begin an audit. Its images follow, one request each."""
    _, model, _ = intake.admit(service, ExplanationRequest(**asked.model_dump()))
    assert model
    audit = Audit(request=asked, model_version=model.version)
    entry = AuditEntry(audit=audit, owner=caller.name, revision=model.revision)
    service.store.audits.add(entry)
    response.headers["Location"] = f"{router.prefix}/{audit.id}"
    return state_of(service.store, entry)


@router.get("")
def list_audits(
    store: Stored, caller: Calling, skip: Annotated[int, Query(ge=0, le=10**9)] = 0
) -> list[AuditState]:
    """List the audits, a hundred at a time and the newest first."""
    return [
        state_of(store, entry) for entry in store.audits.newest(caller.visible_owner, skip, 100)
    ]


@router.get("/{id}")
def get_audit(entry: Existing, store: Stored) -> AuditState:
    """Get the audit, with how far its images and its summary have come."""
    return state_of(store, entry)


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


@router.post("/{id}/summary", status_code=202)
async def summarise_audit(entry: Existing, service: Serving) -> AuditState:
    """Have a worker build the summary, unless it is there. The reply is 409 until all images end.

    A summary that has failed, or that had to do without the model, is built again.
    """

    def ask() -> AuditState:
        audit_summaries.ask(service.store, entry.audit.id, whole=True)
        return state_of(service.store, entry)

    return await service.run("gathering", ask)


@router.delete("/{id}/images", status_code=204)
def erase_image(entry: Existing, store: Stored, name: str) -> None:
    """Erase one image with its explanation. Its row stays, and counts as not explained."""
    audits.take_out(store, entry.audit.id, name)


@router.delete("/{id}", status_code=204)
async def erase_audit(entry: Existing, service: Serving) -> None:
    """Erase the audit with all its explanations."""
    await service.run("gathering", audits.erase, service.store, entry)
