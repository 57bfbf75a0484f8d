"""Every change to an explanation's record, each as one transaction.

    queued ⇄ running → succeeded | failed        queued | running → canceled

A change returns the new record. It returns None if the explanation has ended or is gone, or if the
lease under which it was asked for is over.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from redis import Redis
from redis.client import Pipeline

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import (
    Delivery,
    Explanation,
    ExplanationRequest,
    Result,
    ResultFile,
    now,
)
from saliq_store import metrics
from saliq_store.backlog import Backlog
from saliq_store.blobs import Blobs
from saliq_store.entries import ENDPOINT, WEBHOOK, Entry, Lease, folder, preview_key, record_key
from saliq_store.explanations import Explanations
from saliq_store.journals import Journals
from saliq_store.orphans import Orphans
from saliq_store.positions import position
from saliq_store.terms import Terms

log = logging.getLogger(__name__)

MOST_DEATHS = 5
HEADWAY = 0.1
"""This much progress shows earlier deaths to have been bad luck."""

Step = Callable[[Pipeline, Entry], Entry]
"""It adds its own writes to the transaction, and returns the changed entry."""


def _with(entry: Entry, **fields: Any) -> Entry:
    return replace(entry, explanation=entry.explanation.model_copy(update=fields))


class Lifecycle:
    def __init__(
        self,
        redis: Redis,
        blobs: Blobs,
        orphans: Orphans,
        backlog: Backlog,
        journals: Journals,
        explanations: Explanations,
    ) -> None:
        self._redis, self._blobs, self._orphans = redis, blobs, orphans
        self._backlog, self._journals, self._explanations = backlog, journals, explanations

    def start(self, lease: Lease) -> Entry | None:
        def step(_: Pipeline, entry: Entry) -> Entry:
            return _with(entry, status="running", started_at=entry.explanation.started_at or now())

        return self._change(lease, step)

    def complete(self, lease: Lease, request: ExplanationRequest) -> Entry | None:
        return self._change(lease, lambda _, entry: _with(entry, request=request))

    def advance(self, lease: Lease, progress: float) -> Entry | None:
        """Progress never goes back, though a resumed measurement counts from 0."""
        return self._change(
            lease, lambda _, entry: _with(entry, progress=max(progress, entry.explanation.progress))
        )

    def hand_back(self, lease: Lease, *, blame: float = 0, first: bool = True) -> Entry | None:
        """Put the explanation back in line, unless too many workers have died of it.

        `blame` is its share in a worker's death.
        """

        def step(pipe: Pipeline, entry: Entry) -> Entry:
            if entry.explanation.progress >= entry.stuck_at + HEADWAY:
                entry = replace(entry, deaths=0, stuck_at=entry.explanation.progress)
            if blame:
                entry = replace(entry, deaths=entry.deaths + blame)
                metrics.count(pipe, "worker_deaths")
            if entry.deaths >= MOST_DEATHS:
                detail = f"{MOST_DEATHS} workers died running this, perhaps for lack of memory."
                return _with(
                    entry, status="failed", error=SaliqError(Cause.MODEL_FAILED, detail).problem()
                )
            return self._requeue(pipe, entry, first=first)

        return self._change(lease, step)

    def recover(self) -> None:
        """Hand back the explanations whose leases have lapsed."""
        for leases in self._backlog.lapsed():
            for lease in leases:
                with suppress(SaliqError):  # A newer saliq's record is left to that saliq.
                    if self.hand_back(lease, blame=1 / len(leases)):
                        context = {"explanation": lease.id}
                        log.warning("Its worker stopped answering.", extra=context)

    def adopt_strays(self) -> None:
        """Put in line, oldest first, the explanations that have neither a job nor a lease."""

        def is_stray(entry: Entry) -> bool:
            return not (entry.explanation.ended or self._backlog.has(entry))

        strays = []
        for explanation_id in self._backlog.strays():
            with suppress(SaliqError):
                if (entry := self._explanations.find(explanation_id)) and is_stray(entry):
                    strays.append((entry.explanation.created_at, entry.id))
        for _, explanation_id in sorted(strays):
            self._transact(explanation_id, is_stray, self._requeue)

    def succeed(
        self, lease: Lease, result: Result, files: Mapping[ResultFile, bytes]
    ) -> Entry | None:
        if not self.advance(lease, 1.0):
            return None
        try:
            self._blobs.put(folder(lease.id), {str(name): data for name, data in files.items()})
            return self._change(lease, lambda _, e: _with(e, status="succeeded", result=result))
        finally:
            if not self._explanations.find(lease.id):  # It was erased while the files were written.
                self._orphans.clear(folder(lease.id))

    def fail(self, lease: Lease, error: SaliqError) -> Entry | None:
        return self._change(lease, lambda _, e: _with(e, status="failed", error=error.problem()))

    def cancel(self, explanation_id: str) -> Entry | None:
        return self._change(explanation_id, lambda _, entry: _with(entry, status="canceled"))

    def report_delivery(self, explanation_id: str, delivery: Delivery, wait: float | None) -> None:
        """Note a webhook's attempt, the one change that an ended explanation takes.

        `wait` is the time until the next attempt.
        """

        def step(pipe: Pipeline, entry: Entry) -> Entry:
            metrics.count(pipe, "webhook_attempts", delivery.status)
            if wait is None:
                self._explanations.outbox.remove(entry.id, pipe)
                self._orphans.discard(pipe, folder(entry.id, WEBHOOK))
            else:
                self._explanations.outbox.set(entry.id, wait, pipe)
            return _with(entry, delivery=delivery)

        self._transact(explanation_id, lambda entry: entry.explanation.ended, step)
        if wait is None:
            self._orphans.clear(folder(explanation_id, WEBHOOK))

    def _change(self, who: Lease | str, step: Step) -> Entry | None:
        def allowed(entry: Entry) -> bool:
            return not entry.explanation.ended and who in (entry.id, entry.lease)

        def whole_step(pipe: Pipeline, entry: Entry) -> Entry:
            changed = step(pipe, entry)
            return self._close(pipe, changed) if changed.explanation.ended else changed

        changed = self._transact(who if isinstance(who, str) else who.id, allowed, whole_step)
        if changed and changed.explanation.ended:
            ended = changed.explanation
            for unwanted in _unwanted(ended):
                self._orphans.clear(unwanted)
            cause = {"cause": ended.error.type} if ended.error else {}
            log.info(ended.status.capitalize() + ".", extra={"explanation": ended.id, **cause})
        return changed

    def _requeue(self, pipe: Pipeline, entry: Entry, *, first: bool = False) -> Entry:
        self._journals.disband(pipe, entry.id)
        return self._backlog.add(pipe, _with(entry, status="queued"), first=first)

    def _close(self, pipe: Pipeline, entry: Entry) -> Entry:
        entry = _with(entry, finished_at=now())
        self._backlog.remove(pipe, entry)
        self._journals.delete(pipe, entry.id)
        pipe.delete(preview_key(entry.id))
        self._explanations.ended.set(entry.id, 0, pipe)
        if entry.explanation.request.webhook:
            self._explanations.outbox.set(entry.id, 0, pipe)
        for unwanted in _unwanted(entry.explanation):
            self._orphans.discard(pipe, unwanted)
        metrics.count_ended(pipe, entry.explanation)
        return replace(entry, holder="", job="")

    def _transact(
        self, explanation_id: str, allowed: Callable[[Entry], bool], step: Step
    ) -> Entry | None:
        key = record_key(explanation_id)

        def attempt(pipe: Pipeline) -> Any:
            entry = Entry.read(pipe.hgetall(key))
            pipe.multi()
            if entry is None or not allowed(entry):
                return None
            changed = step(pipe, entry)
            pipe.hset(key, mapping=changed.fields())
            terms = Terms.of(entry), Terms.of(changed)
            self._explanations.search_index.change(pipe, position(entry.explanation), *terms)
            pipe.publish(key, "")
            return changed

        changed: Any = self._redis.transaction(attempt, key, value_from_callable=True)
        return cast(Entry | None, changed)


def _unwanted(ended: Explanation) -> list[str]:
    """Return the folders of credentials that have served their purpose."""
    return [folder(ended.id, ENDPOINT)] if ended.request.url else []
