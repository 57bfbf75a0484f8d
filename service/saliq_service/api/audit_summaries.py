"""An audit's state, and the summary that a worker builds of it."""

import asyncio
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import TypeVar

from saliq.audits.summary import Summary
from saliq_schemas.audits import AuditState
from saliq_schemas.errors import Cause, NotFound, SaliqError
from saliq_service.api.lanes import Lane
from saliq_service.api.service import Service
from saliq_store import Store
from saliq_store.audits import AuditEntry, no_audit
from saliq_store.queue import WORKER_WAIT_SECONDS
from saliq_store.summaries import SummaryState

Value = TypeVar("Value")

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 0.5


def state_of(store: Store, entry: AuditEntry) -> AuditState:
    audit, unfinished = entry.audit, len(store.audits.unfinished(entry))
    state = partial(AuditState, **dict(audit), unfinished=unfinished)
    if unfinished:
        return state(status="explaining", progress=max(0, 1 - unfinished / max(1, audit.images)))
    if (summary := store.summaries.state(audit.id)) is None:
        return state(status="explained", progress=1)
    if summary.overview:
        return state(status="ready", progress=1, overview=summary.overview)
    status = "failed" if summary.error else "summarising"
    return state(status=status, progress=summary.progress, error=summary.error)


def ask(store: Store, audit_id: str, *, whole: bool = False) -> None:
    """Have the summary built if there is none, or if it has failed.

    With `whole`, a summary that had to do without the model is built again too.
    """
    state = store.summaries.state(audit_id)
    if state and (state.error or (whole and not state.whole)):
        store.summaries.discard(audit_id, state.folder)
    elif state:
        return
    if (entry := store.audits.find(audit_id)) is None:
        raise no_audit(audit_id)
    unfinished = store.audits.unfinished(entry)
    for name, item in store.audits.items(audit_id).items() if unfinished else ():
        if item.explanation in unfinished and (found := store.explanations.find(item.explanation)):
            raise SaliqError(Cause.CONFLICT, f"{name!r} is still {found.explanation.status}.")
    store.summaries.ask(audit_id)


async def with_summary(
    service: Service, audit_id: str, lane: Lane, use: Callable[[Summary], Value]
) -> Value:
    """Call a function with the audit's summary, once a worker has built that."""
    store = service.store

    async def attempt(folder: str) -> Value:
        return await service.run(lane, use, Summary(partial(store.summaries.file, folder)))

    folder = await _built(service, audit_id)
    try:
        return await attempt(folder)
    except NotFound:  # The audit has changed just now, or Redis is from an older backup.
        await asyncio.to_thread(store.summaries.discard, audit_id, folder)
        return await attempt(await _built(service, audit_id))


async def _built(service: Service, audit_id: str) -> str:
    """Wait for the summary, and return its folder."""
    store, pause, last_worker = service.store, FIRST_PAUSE, monotonic()
    state: SummaryState | None = await asyncio.to_thread(store.summaries.state, audit_id)
    if state and state.error:
        state = None  # That was an earlier request's.
    while not (state and state.overview and state.folder):
        if state is None:
            await service.run("gathering", ask, store, audit_id)
        elif state.error:
            raise state.error.error()
        if await asyncio.to_thread(store.queue.workers):
            last_worker = monotonic()
        if monotonic() - last_worker > WORKER_WAIT_SECONDS:
            raise SaliqError(
                Cause.UNAVAILABLE, "No worker is there to build the summary. Start one."
            )
        if await service.must_let_go():
            raise SaliqError(Cause.UNAVAILABLE, "The service is stopping. Try again.")
        await asyncio.sleep(pause)
        pause = min(1.5 * pause, LONGEST_PAUSE)
        state = await asyncio.to_thread(store.summaries.state, audit_id)
    return state.folder
