"""Building an audit's summary from what a service has stored."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from time import monotonic
from uuid import uuid4

from saliq import pipeline
from saliq.audits import summing
from saliq.audits.files import AuditFiles
from saliq.audits.shortcuts import Explained, find_shortcuts
from saliq.audits.summary import Summary
from saliq.audits.threads import map_in_threads, suitable_at_once
from saliq.audits.verdicts import Outcome
from saliq.measurement.journal import Journal
from saliq.measurement.measure import Monitor
from saliq.measurement.sources import Source
from saliq.progress import between
from saliq.stored_maps import Read
from saliq_schemas.audits import Row, Thresholds
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import ExplanationRequest
from saliq_store import Store
from saliq_store.audits import CONTRAST, AuditEntry
from saliq_store.summaries import Build
from saliq_workers.audit_outcomes import explanation_of, outcome_of, stored_file
from saliq_workers.runner.messages import Interrupted
from saliq_workers.runner.opening import CannotFetch, Opener

GATHERED = 0.1
"""The records have been read at this share of the work."""
REPORT_SECONDS = 0.25


@dataclass(frozen=True)
class StoredAudit:
    """An audit in a service, as `summing.Site`."""

    store: Store
    entry: AuditEntry
    source: Source | None
    absence: str = ""
    """This says why there is no source. The rest of the summary can do without one."""

    @classmethod
    def opened(cls, opener: Opener, entry: AuditEntry, stack: ExitStack) -> "StoredAudit":
        if entry.canceled:
            return cls(opener.store, entry, None, "An admin has canceled the audit.")
        try:
            opened = opener.registered(entry.audit.request.model, entry.revision)
            return cls(opener.store, entry, stack.enter_context(opened))
        except CannotFetch as fault:
            return cls(opener.store, entry, None, str(fault.error))
        except SaliqError as error:
            return cls(opener.store, entry, None, str(error))

    @property
    def at_once(self) -> int:
        return suitable_at_once(self.source)

    def files(self, row: Row) -> Read:
        return partial(stored_file, self.store, row.explanation or "")

    def contrast_files(self, row: Row) -> Read:
        return partial(stored_file, self.store, row.explanation or "", CONTRAST)

    def search(self, images: list[Explained], max_calls: int, monitor: Monitor) -> summing.Searched:
        seed = self.entry.audit.request.seed
        return find_shortcuts(images, self._model, max_calls=max_calls, seed=seed, progress=monitor)

    def explain_contrast(self, row: Row, request: ExplanationRequest, monitor: Monitor) -> None:
        outcome = pipeline.explain(
            self._model, request, self.files(row)("image"), Journal(), monitor
        )
        files = outcome.sign(uuid4().hex, self.store.signing_keys.private())
        self.store.audits.keep_contrast(row.explanation or "", files)

    @property
    def _model(self) -> Source:
        if self.source is None:
            raise SaliqError(Cause.UNAVAILABLE, self.absence)
        return self.source


def build_summary(site: StoredAudit, build: Build, monitor: Monitor) -> None:
    """Build the summary and publish it. `monitor` stops the work by raising."""
    store, audit, reported = site.store, site.entry.audit, monotonic()

    def advance(progress: float) -> None:
        nonlocal reported
        monitor(progress)
        if monotonic() - reported > REPORT_SECONDS:
            store.summaries.advance(build, progress)
            reported = monotonic()
            if site.source and (latest := store.audits.find(audit.id)) and latest.canceled:
                raise Interrupted  # The next build does without the model.

    items = store.audits.items(audit.id)
    store.summaries.show(
        audit.id, (item.explanation for item in items.values() if item.explanation)
    )

    def gather(name: str, _: Monitor) -> Outcome:
        explanation = explanation_of(store, items[name])
        if explanation and not explanation.ended:  # It was added just as the summary was asked for.
            store.summaries.discard(build.audit_id, build.folder)
            raise Interrupted
        return outcome_of(store, name, items[name], explanation)

    outcomes = map_in_threads(gather, list(items), summing.READERS, between(advance, 0, GATHERED))
    truths = {name: item.truth for name, item in items.items() if item.truth is not None}
    built = summing.build(site, audit.request, outcomes, truths, between(advance, GATHERED, 1))
    overview = AuditFiles(audit, Summary(built.files.__getitem__), Thresholds()).overview()
    store.summaries.publish(build, built.files, overview, whole=built.whole)
