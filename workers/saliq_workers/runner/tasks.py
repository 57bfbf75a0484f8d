"""The part of each job that touches a model. It runs in a thread of the worker's runner process."""

import logging
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from typing import Any

from redis import RedisError

from saliq import blas, pipeline, planning
from saliq.imaging.coordinates import plan_in_view
from saliq.interruption import interruptible
from saliq.measurement.sharing import OWNER
from saliq.measurement.sources import Source
from saliq.methods.table import METHODS
from saliq.models.builtin.weights import built_in_onnx
from saliq.models.files.checkpoints import classifier_config
from saliq.models.files.folders import Checkpoint, ModelFolder, OnnxFolder, download
from saliq.models.interface import DeviceLost
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import ExplanationRequest, now
from saliq_schemas.models import ModelSpec
from saliq_schemas.settings import Settings
from saliq_store import Store
from saliq_store.backlog import line_of
from saliq_store.blobs import disk_full, says_full
from saliq_store.entries import Entry, Lease
from saliq_store.models import MAIN
from saliq_store.queue import Line
from saliq_store.summaries import Build
from saliq_workers.runner.exporter import exported, require_exporter
from saliq_workers.runner.messages import Interrupted, Recall, Recalled
from saliq_workers.runner.opening import CannotFetch, Opener
from saliq_workers.runner.scheduling import OwnerSchedule, PreviewSchedule
from saliq_workers.runner.shared_journal import SharedJournal
from saliq_workers.runner.summaries import StoredAudit, build_summary
from saliq_workers.runner.turns import Member, Turns

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 600
"""An explanation waits this long for the blob store or the model hub to come back."""
PAUSE_SECONDS = 0.02


@dataclass
class Tasks:
    """One of these serves one task. Only `DeviceLost` is ever raised."""

    settings: Settings
    store: Store
    opener: Opener
    turns: Turns
    recalled: Recalled
    _resumable: bool = True

    def check_model(
        self, revision: str, spec_json: str, hub: str, checkpoint: str
    ) -> dict[str, Any]:
        """Run a new model on test images. Return what its record lacks so far, or a problem.

        `hub` names a repository to fetch. `checkpoint` is the revision of uploaded PyTorch weights.
        """
        try:
            spec = ModelSpec.model_validate_json(spec_json)
            if spec.protocol:
                with self.opener.registered_url(revision, spec, new=True) as source:
                    return {"spec": source.spec.model_dump(mode="json")}
            found = {}
            if hub:
                with TemporaryDirectory() as scratch:
                    folder, found["hub"] = download(hub, spec, Path(scratch), require_exporter)
                    spec = self._store_as_onnx(folder, spec, revision)
            elif checkpoint:
                with self.store.models.on_disk(checkpoint) as upload:
                    spec = self._store_as_onnx(ModelFolder.at(upload, spec.file), spec, revision)
            with self.opener.loaded(revision, spec, new=True) as source:
                files = {"sha256": source.sha256, "data_files": source.data_files}
                return {"spec": source.spec.model_dump(mode="json"), **found, **files}
        except Exception as error:
            return {"problem": _for_the_user(error, {}).problem().model_dump()}

    def store_built_in(self, model_id: str) -> dict[str, Any]:
        """Put its graph where the API can read it. Return nothing, or a problem."""
        try:
            self.store.models.put(model_id, {MAIN: built_in_onnx(model_id)})
        except Exception as error:
            return {"problem": _for_the_user(error, {}).problem().model_dump()}
        return {}

    def explain(self, lease: Lease) -> str | None:
        """Run an explanation until it ends or is recalled, or say why this worker cannot.

        While the stores are away, it is tried again from its journal.
        """
        give_up = None
        while not self.recalled():
            with suppress(RedisError):
                try:
                    if entry := self.store.lifecycle.start(lease):
                        log.info("Started.", extra={"explanation": lease.id})
                        return self._explain(entry)
                    break
                except Interrupted:
                    break
                except RedisError:
                    raise
                except Exception as error:
                    failure = _for_the_user(error, {"explanation": lease.id})
                    give_up = give_up or monotonic() + PATIENCE_SECONDS
                    if failure.cause != Cause.STORAGE_FAILED or monotonic() > give_up:
                        with suppress(SaliqError):  # The record may be a newer saliq's.
                            self.store.lifecycle.fail(lease, failure)
                        break
            sleep(0.5)
        return None

    @blas.single_threaded()
    def assist(self, lease: Lease) -> None:
        """Score some of its trials. Whatever goes wrong here, its owner meets for itself."""
        journals, helper = self.store.journals, self.opener.presence.name
        troubles = Interrupted, RedisError, SaliqError, CannotFetch
        with suppress(*troubles), interruptible(self._check), ExitStack() as stack:
            if (entry := self.store.explanations.find(lease.id)) and journals.join(lease, helper):
                stack.callback(journals.leave, lease, helper)
                OWNER.set(entry.owner)
                source = stack.enter_context(self.opener.source_of(entry))
                request = _as_accepted(entry.explanation.request, source)
                journal = SharedJournal(self.store, lease, source.device, helper)
                file = self.store.explanations.file(lease.id, "image")
                _, pixels, region = pipeline.frame(file, source.complete(request)[1], source.spec)
                plan = plan_in_view(source.complete(request, pixels)[1], region, source.spec)
                log.info("Helping.", extra={"explanation": lease.id})
                other = pipeline.second_view(self._second(entry), plan, source.spec)
                source.measure(pixels, plan, journal, lambda _: self._check(), compare_to=other)

    @blas.single_threaded()
    def summarise(self, build: Build) -> None:
        """Build an audit's summary. It takes turns with explanations, as its key's batch work."""
        summaries = self.store.summaries
        with suppress(Interrupted, RedisError), interruptible(self._check), ExitStack() as stack:
            try:
                if not (entry := self.store.audits.find(build.audit_id)):
                    return summaries.discard(*build)
                OWNER.set(entry.owner)
                site = StoredAudit.opened(self.opener, entry, stack)
                url = site.source.url if site.source else None
                with self.turns.joined(member := Member(Line(entry.owner, "batch"), url)):
                    build_summary(site, build, lambda _: self._take_turn(member))
            except (Interrupted, RedisError):
                raise
            except Exception as error:
                if summaries.renew(build, self.settings.lease_seconds):  # Or its files were erased.
                    summaries.fail(build, _for_the_user(error, {"audit": build.audit_id}))
                elif isinstance(error, DeviceLost):
                    raise

    def _explain(self, entry: Entry) -> str | None:
        OWNER.set(entry.owner)
        try:
            with interruptible(self._check), self.opener.source_of(entry) as source:
                # A gate keeps the scores to itself, so its measurement would have to start again.
                self._resumable = source.spec.protocol != "gate"
                with self.turns.joined(member := Member(line_of(entry), source.url)):
                    outcome = self._outcome(entry, source, member)
                    files = outcome.sign(entry.id, self.store.signing_keys.private())
        except CannotFetch as fault:
            if (now() - (entry.explanation.started_at or now())).total_seconds() > PATIENCE_SECONDS:
                raise fault.error from None
            return str(fault.error)
        self.store.lifecycle.succeed(entry.lease, outcome.result, files)
        return None

    def _second(self, entry: Entry) -> bytes | None:
        compares = entry.explanation.request.compare_to
        return self.store.explanations.file(entry.id, "compare_to") if compares else None

    def _outcome(self, entry: Entry, source: Source, member: Member) -> pipeline.Outcome:
        request, lease = entry.explanation.request, entry.lease
        journal = SharedJournal(self.store, lease, source.device)
        device = None if METHODS[request.method].adaptive else source.device
        schedule = OwnerSchedule(self.store, entry, journal, device)
        file = self.store.explanations.file(entry.id, "image")
        accepted, viewer = _as_accepted(request, source), PreviewSchedule(self.store, lease)

        def completed(filled: ExplanationRequest) -> None:
            # The API could not fill in the defaults without the model, or without its view.
            if request.url or source.spec.follows_image:
                self.store.lifecycle.complete(lease, filled)

        def monitor(progress: float) -> None:
            schedule(progress)
            self._take_turn(member)

        try:
            with interruptible(partial(self._take_turn, member)):
                self._take_turn(member)
                return pipeline.explain(
                    source, accepted, file, journal, monitor, completed, viewer, self._second(entry)
                )
        except Interrupted:
            with suppress(RedisError):
                schedule.save()
            raise

    def _check(self) -> None:
        if (recall := self.recalled()) and (self._resumable or recall is Recall.STOP):
            raise Interrupted

    def _take_turn(self, member: Member) -> None:
        self._check()
        while self._resumable and not self.turns.may_advance(member):
            sleep(PAUSE_SECONDS)
            self._check()

    def _store_as_onnx(
        self, folder: OnnxFolder | Checkpoint, spec: ModelSpec, revision: str
    ) -> ModelSpec:
        """Store the model's ONNX files, after an export if need be. Return the spec for them."""
        with TemporaryDirectory() as scratch:
            if isinstance(folder, Checkpoint):
                require_exporter(classifier_config(folder.configs, spec)[0])
                folder, spec = exported(folder, spec, Path(scratch), self.settings.model_timeout)
            self.store.models.put(revision, folder.files(MAIN))
        return spec


def _as_accepted(request: ExplanationRequest, source: Source) -> ExplanationRequest:
    """Make room for the repeated original, if saliq 0.1.0 queued a budget that fits exactly."""
    if request.model and request.budget:
        try:
            source.complete(request)
        except SaliqError as error:
            if error.cause == Cause.BUDGET_TOO_SMALL:
                return request.model_copy(update={"budget": request.budget + planning.REPEAT})
    return request


def _for_the_user(error: Exception, context: dict[str, str]) -> SaliqError:
    if isinstance(error, DeviceLost):  # That is the worker's fault, and no concern of the user's.
        raise error
    if isinstance(error, SaliqError):
        return error
    if isinstance(error, OSError) and says_full(error):
        return disk_full()
    log.error("An unexpected error.", exc_info=error, extra=context)
    return SaliqError(
        Cause.INTERNAL_ERROR, "The worker hit an unexpected error. Its log has the details."
    )
