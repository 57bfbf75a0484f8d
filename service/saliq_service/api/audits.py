"""A service's side of an audit: its images, each an ordinary explanation."""

import logging
from hashlib import sha256

from redis import RedisError

from saliq.audits.truth import true_class
from saliq.audits.verdicts import TAKEN_OUT
from saliq_schemas.audits import OF_THE_IMAGE, AuditImage, History, explanation_name
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Explanation, ExplanationRequest
from saliq_service.api import intake
from saliq_service.api.service import Service
from saliq_store import Store
from saliq_store.audits import AuditEntry, Item, no_audit
from saliq_store.explanations import Idempotency
from saliq_workers.audit_outcomes import explanation_of, outcome_of, stored_file
from saliq_workers.catalogue import find_revision

log = logging.getLogger(__name__)


def add(service: Service, entry: AuditEntry, named: AuditImage, image: bytes) -> Explanation:
    """Explain an image in the audit. It replaces one of that name, unless it is the same."""
    store, audit = service.store, entry.audit
    if entry.canceled:
        raise SaliqError(Cause.CONFLICT, "An admin has canceled this audit. Begin a new one.")
    fields = audit.request.model_dump() | {"expected": named.expected, "priority": "batch"}
    asked = ExplanationRequest(**fields)
    item = Item(
        fingerprint=intake.fingerprint(asked, image),
        image_sha256=sha256(image).hexdigest(),
        truth=_true_class(store, entry, named.truth),
    )
    asked.name = explanation_name(named.name)  # Stored fingerprints were taken without it.
    earlier = store.audits.item(audit.id, named.name) or Item(fingerprint="")
    if earlier.fingerprint == item.fingerprint:
        if usable := _usable(store, earlier):
            if earlier.truth != item.truth:
                store.audits.put(
                    audit.id, named.name, earlier.model_copy(update={"truth": item.truth})
                )
            return usable
        earlier.image_sha256 = item.image_sha256  # Some stored items have only the fingerprint.
    item.history = _history(store, named.name, earlier).plus(region=named.expected is not None)

    def replace_with(**outcome: str) -> None:
        _replace(store, audit.id, named.name, earlier, item.model_copy(update=outcome))

    try:
        if named.unreadable:
            raise SaliqError(Cause.INVALID_IMAGE, named.unreadable[:1000])
        key = f"{audit.id} {named.name} {item.fingerprint} {earlier.explanation}"
        once = Idempotency(entry.owner, key, item.fingerprint)
        explanation = intake.accept(service, entry.owner, asked, image, once, entry.revision)
    except SaliqError as error:
        if error.cause in OF_THE_IMAGE:
            replace_with(error=str(error))
        raise
    except RedisError:
        raise
    except Exception as error:  # A decoder can raise anything, and that must cost only this row.
        log.exception("An audit's image could not be read.")
        refusal = f"The image could not be read ({type(error).__name__})."
        replace_with(error=refusal)
        raise SaliqError(Cause.INVALID_IMAGE, refusal) from None
    replace_with(explanation=explanation.id)
    if (latest := store.audits.find(audit.id)) and latest.canceled:  # That happened meanwhile.
        store.lifecycle.cancel(explanation.id)
    return explanation


def take_out(store: Store, audit_id: str, name: str) -> None:
    """Erase an image and its results. The name stays, with what was found under it."""
    item = store.audits.item(audit_id, name)
    if item is None or item.error == TAKEN_OUT:
        raise SaliqError(Cause.NOT_FOUND, "The audit has no image of that name.")
    trace = Item(fingerprint="", error=TAKEN_OUT, history=_history(store, name, item))
    _replace(store, audit_id, name, item, trace)


def erase(store: Store, entry: AuditEntry) -> None:
    for item in store.audits.items(entry.audit.id).values():
        if item.explanation:
            store.explanations.erase(item.explanation)
    store.audits.delete(entry)


def _true_class(store: Store, entry: AuditEntry, label: int | str | None) -> int | None:
    if label is None:
        return None
    if (model := find_revision(store, entry.audit.request.model, entry.revision)) is None:
        raise SaliqError(Cause.CONFLICT, "truth: the audit's model has been deleted or replaced.")
    return true_class(label, model.spec)


def _replace(store: Store, audit_id: str, name: str, earlier: Item, item: Item) -> None:
    if not store.audits.put(audit_id, name, item):
        store.explanations.erase(item.explanation or "none")
        raise no_audit(audit_id)
    if earlier.explanation:
        store.explanations.erase(earlier.explanation)


def _usable(store: Store, item: Item) -> Explanation | None:
    """Return the item's explanation if it is under way, or has succeeded and lost no file."""
    explanation = explanation_of(store, item)
    if explanation is None or not explanation.ended:
        return explanation
    stored = set(explanation.files.values()) - {"map.json"}
    readable = outcome_of(store, "", item, explanation).row.error is None
    whole = readable and all(stored_file(store, explanation.id, name) for name in stored)
    return explanation if whole else None


def _history(store: Store, name: str, item: Item) -> History:
    """Return what the name's earlier images showed, and this one too, before it is erased."""
    outcome = outcome_of(store, name, item, explanation_of(store, item))
    return outcome.history.plus(outcome.observation)
