"""Two audits, compared a page of images at a time. So no request is long, and nothing is kept."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request

from saliq.comparisons.differences import difference
from saliq.comparisons.results import ABSENT, NotComparable, Result
from saliq.records import signing
from saliq_schemas.comparisons import AuditName, DifferencePage
from saliq_schemas.errors import Cause, SaliqError, Unverified
from saliq_service.api.routes import Calling, Stored, in_turn
from saliq_service.api.routes.audits import PREFIX, Existing, visible_audit
from saliq_store import Store
from saliq_store.audits import AuditEntry
from saliq_workers.audit_outcomes import explanation_of, stored_file

router = APIRouter(prefix=PREFIX, tags=["audits"])

PAGE = 25


@router.get("/{id}/comparison")
async def compare_audits(
    request: Request,
    entry: Existing,
    store: Stored,
    caller: Calling,
    against: Annotated[str, Query(description="The id of audit B.")],
    skip: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> DifferencePage:
    """Compare this audit, A, with another of the same images. It is 409 until both have ended.

    Each image's outcome is final on its page. To rank them, sort all the pages by `movement`.
    """

    def page() -> DifferencePage:
        a, b = entry, visible_audit(against, store, caller)
        for each in (a, b):
            if store.audits.unfinished(each):
                raise SaliqError(Cause.CONFLICT, f"The audit {each.audit.id} is still running.")
        names = sorted(store.audits.names(a.audit.id) | store.audits.names(b.audit.id))
        keys = store.signing_keys.public()
        in_a, in_b = (partial(_result, store, keys, each) for each in (a, b))
        following = f"{PREFIX}/{a.audit.id}/comparison?against={b.audit.id}&skip={skip + PAGE}"
        return DifferencePage(
            a=AuditName.of(a.audit),
            b=AuditName.of(b.audit),
            items=[difference(name, in_a, in_b, len(names)) for name in names[skip : skip + PAGE]],
            images=len(names),
            next=following if skip + PAGE < len(names) else None,
        )

    return await in_turn(request, "gathering", page)


def _result(store: Store, keys: bytes, entry: AuditEntry, name: str) -> Result:
    if (item := store.audits.item(entry.audit.id, name)) is None:
        raise NotComparable(ABSENT)
    if item.error:
        raise NotComparable(f"It was not explained. {item.error}")
    if (explanation := explanation_of(store, item)) is None:
        raise NotComparable("Its explanation has been erased.")
    if explanation.result is None:
        why = explanation.error.detail if explanation.error else f"It is {explanation.status}."
        raise NotComparable(f"It was not explained. {why}")
    files = partial(stored_file, store, explanation.id)
    try:
        return Result.of(signing.verify(files("record"), keys), files)
    except Unverified:
        raise NotComparable("Its record is lost or has been changed.") from None
