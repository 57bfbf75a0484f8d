"""A service's side of an audit: its images, each an ordinary explanation."""

from schemas.audits import OF_THE_IMAGE, AuditImage, Row, Thresholds
from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation, ExplanationRequest
from service import intake
from service.routes import Service
from store import Store
from store.audits import AuditEntry, Item, no_audit
from store.explanations import Idempotency
from workers.evidence import audit_rows


def add(service: Service, entry: AuditEntry, named: AuditImage, image: bytes) -> Explanation:
    store, audit = service.store, entry.audit
    fields = audit.request.model_dump() | {"expected": named.expected, "priority": "batch"}
    asked = ExplanationRequest(**fields)
    item = Item(fingerprint=intake.fingerprint(asked, image))
    earlier = store.audits.item(audit.id, named.name) or Item(fingerprint="")
    found = earlier.explanation and store.explanations.find(earlier.explanation)
    usable = found and found.explanation.status not in ("failed", "canceled")
    if found and usable and earlier.fingerprint == item.fingerprint:
        return found.explanation

    def replace_with(**outcome: str) -> None:
        if not store.audits.put(audit.id, named.name, item.model_copy(update=outcome)):
            store.explanations.erase(outcome.get("explanation", "none"))
            raise no_audit(audit.id)
        if earlier.explanation:
            store.explanations.erase(earlier.explanation)

    try:
        key = f"{audit.id} {named.name} {item.fingerprint} {earlier.explanation}"
        once = Idempotency(entry.owner, key, item.fingerprint)
        explanation = intake.accept(service, entry.owner, asked, image, once, entry.revision)
    except SaliqError as error:
        if error.cause in OF_THE_IMAGE:
            replace_with(error=str(error))
        raise
    replace_with(explanation=explanation.id)
    return explanation


def rows(store: Store, audit_id: str, thresholds: Thresholds) -> list[Row]:
    return [_row(store, *each, thresholds) for each in store.audits.items(audit_id).items()]


def _row(store: Store, name: str, item: Item, thresholds: Thresholds) -> Row:
    found = store.explanations.find(item.explanation) if item.explanation else None
    if found is None:
        return Row(name=name, error=item.error or "Its explanation has been erased.")
    if not (explanation := found.explanation).ended:
        raise SaliqError(Cause.CONFLICT, f"{name!r} is still {explanation.status}.")
    if explanation.result is None:
        return Row(name=name, error=explanation.error.detail if explanation.error else "Canceled.")
    return audit_rows.row(name, store.explanations.file(found.id, "record"), thresholds)
