"""What a service has stored under each of an audit's names."""

from functools import partial

from saliq.audits import observations
from saliq.audits.verdicts import Outcome
from saliq_schemas.audits import Row
from saliq_schemas.errors import NotFound
from saliq_schemas.explanations import Explanation
from saliq_store import Store
from saliq_store.audits import Item


def explanation_of(store: Store, item: Item) -> Explanation | None:
    found = store.explanations.find(item.explanation) if item.explanation else None
    return found.explanation if found else None


def outcome_of(store: Store, name: str, item: Item, explanation: Explanation | None) -> Outcome:
    had_region = explanation is not None and explanation.request.expected is not None
    history = item.history.plus(region=had_region)
    lost = observations.lost(item.image_sha256 or item.fingerprint)
    if item.explanation is None:
        return Outcome(Row(name=name, error=item.error), None, history)
    if explanation is None:
        return Outcome(Row(name=name, error="Its explanation has been erased."), lost, history)
    if explanation.result is None:
        error = explanation.error.detail if explanation.error else "Canceled."
        return Outcome(Row(name=name, error=error), None, history)
    try:
        row, observation = observations.read(name, partial(stored_file, store, explanation.id))
    except observations.DAMAGE:
        row, observation = Row(name=name, error="Its stored results are lost or damaged."), lost
    return Outcome(row, observation, history)


def stored_file(store: Store, explanation_id: str, *parts: str) -> bytes:
    """Return a file, which is empty if it is lost. A blob store that is down is still an error."""
    try:
        return store.explanations.file(explanation_id, *parts)
    except NotFound:
        return b""
