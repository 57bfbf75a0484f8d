"""The part of each job that touches a model. It runs in the worker's runner process."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from typing import Any

from redis import RedisError

from saliq import imaging
from saliq.imaging import framing
from saliq.measurement import sources
from saliq.methods import METHODS
from saliq.models.builtin.catalogue import BUILT_IN
from saliq.models.builtin.weights import built_in_file, built_in_onnx
from saliq.models.files.folders import ModelFolder, download
from saliq.models.onnx.model import OnnxModel
from saliq.pipeline import explain
from saliq.records.provenance import record
from saliq_schemas.endpoints import Endpoint, HostRule
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import ModelSpec
from saliq_schemas.settings import Settings
from saliq_store import Store
from saliq_store.blobs import disk_full, says_full
from saliq_store.entries import ENDPOINT, Entry, Lease
from saliq_store.models import MAIN
from saliq_store.rate_limit import SharedRateLimit
from saliq_workers.catalogue import find_model
from saliq_workers.runner.model_cache import ModelCache
from saliq_workers.runner.scheduling import HelperSchedule, OwnerSchedule
from saliq_workers.runner.shared_journal import Interrupted, SharedJournal
from saliq_workers.runner.watchdog import Watchdog, WatchedBox

log = logging.getLogger(__name__)

BLOB_PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Tasks:
    settings: Settings
    store: Store
    cache: ModelCache
    watchdog: Watchdog
    stopping: Callable[[], bool]

    def check_model(self, revision: str, spec_json: str, hub: str) -> dict[str, Any]:
        """Run a new model on test images. Returns what its record lacks so far, or a problem."""
        try:
            spec = ModelSpec.model_validate_json(spec_json)
            if spec.protocol:
                with self._open(revision, spec) as source:
                    return {"spec": source.spec.model_dump(mode="json")}
            found = {"hub": self._fetch(hub, spec, revision)} if hub else {}
            box = self._loaded(revision, spec, new=True)
            files = {"sha256": box.sha256, "data_files": box.graph.data_files}
            return {"spec": box.spec.model_dump(mode="json"), **found, **files}
        except Exception as error:
            return {"problem": _for_the_user(error, {}).problem().model_dump()}

    def store_built_in(self, model_id: str) -> dict[str, Any]:
        """Put its graph where the API can read it. Returns nothing, or a problem."""
        try:
            self.store.models.put(model_id, {MAIN: built_in_onnx(model_id)})
        except SaliqError as error:
            return {"problem": error.problem().model_dump()}
        return {}

    def explain(self, lease: Lease) -> None:
        """While the stores are away, it is tried again from its journal."""
        give_up = None
        while True:
            with suppress(RedisError):
                try:
                    if self.stopping():
                        self.store.lifecycle.hand_back(lease)
                    elif entry := self.store.lifecycle.start(lease):
                        log.info("Started.", extra={"explanation": lease.id})
                        self._explain(entry)
                    return
                except Interrupted:
                    return
                except RedisError:
                    raise
                except Exception as error:
                    failure = _for_the_user(error, {"explanation": lease.id})
                    give_up = give_up or monotonic() + BLOB_PATIENCE_SECONDS
                    if failure.cause != Cause.STORAGE_FAILED or monotonic() > give_up:
                        self.store.lifecycle.fail(lease, failure)
                        return
            if self.stopping():
                return
            sleep(0.5)

    def assist(self, lease: Lease) -> None:
        """Whatever goes wrong here, the owner meets for itself."""
        with suppress(Interrupted, RedisError, SaliqError):
            if (entry := self.store.explanations.find(lease.id)) and entry.lease == lease:
                with self._open_for(entry) as source:
                    _, plan = source.complete(entry.explanation.request)
                    journal = SharedJournal(self.store, lease, source.device, helping=True)
                    file = self.store.explanations.file(lease.id, "image")
                    image = imaging.decode(file, range=plan.range)
                    schedule = HelperSchedule(self.store, journal, self.stopping)
                    log.info("Helping.", extra={"explanation": lease.id})
                    pixels, _ = framing.fit(image, source.spec)
                    source.measure(pixels, plan, journal, schedule)

    def _explain(self, entry: Entry) -> None:
        with self._open_for(entry) as source:
            request, plan = source.complete(entry.explanation.request)
            journal = SharedJournal(self.store, entry.lease, source.device)
            if request.url:  # Only now is enough known to fill in the defaults.
                request.spec = source.spec.stated()
                self.store.lifecycle.complete(entry.lease, request)
            device = None if METHODS[plan.method].adaptive else source.device
            schedule = OwnerSchedule(self.store, entry, journal, self.stopping, device)
            image = self.store.explanations.file(entry.id, "image")
            result, files = made = explain(image, source, plan, journal, schedule, request)
        key = self.store.signing_keys.private()
        files["record"] = record(entry.id, request, plan, source, image, made, key)
        self.store.lifecycle.succeed(entry.lease, result, files)

    @contextmanager
    def _open_for(self, entry: Entry) -> Iterator[sources.Source]:
        request = entry.explanation.request
        if request.model:
            model = find_model(self.store, request.model)
            if model is None or model.revision != entry.revision:
                detail = f"{request.model!r} was deleted before its turn."
                raise SaliqError(Cause.UNKNOWN_MODEL, detail)
            opened = self._open(entry.revision, model.spec.checked())
        else:
            endpoint = self.store.explanations.file(entry.id, ENDPOINT, "url")
            opened = self._connect(endpoint, request.spec or ModelSpec())
        with opened as source:
            yield source

    @contextmanager
    def _open(self, revision: str, spec: ModelSpec) -> Iterator[sources.Source]:
        if spec.protocol:
            with self._connect(self.store.models.endpoint(revision), spec) as source:
                yield source
        else:
            box = self._loaded(revision, spec)
            weights = sources.Weights(
                partial(self._graph, revision),
                lambda path: WatchedBox(self._load(path, box.spec, {}), self.watchdog),
            )
            yield sources.direct(WatchedBox(box, self.watchdog), box.spec, box.sha256, weights)

    def _fetch(self, hub: str, spec: ModelSpec, revision: str) -> str:
        with TemporaryDirectory() as scratch:
            folder, commit = download(hub, spec, Path(scratch))
            self.store.models.put(revision, folder.files(MAIN))
        return commit

    def _loaded(self, revision: str, spec: ModelSpec, *, new: bool = False) -> OnnxModel:
        """Only a new model's config files are read. Afterwards its spec has all that they say."""

        def load() -> OnnxModel:
            with self._graph(revision) as path:
                configs = ModelFolder.at(path.parent, path.name).configs if new else {}
                return self._load(path, spec, configs)

        return self.cache.get(revision, load)

    def _load(self, path: Path, spec: ModelSpec, configs: dict[str, Path]) -> OnnxModel:
        with self.watchdog.in_model():
            return OnnxModel(path, spec, self.settings, configs)

    @contextmanager
    def _graph(self, revision: str) -> Iterator[Path]:
        """In a folder of its own, where external tensors can name no other file of ours."""
        if revision in BUILT_IN:
            with built_in_file(revision) as path:
                yield path
        else:
            with self.store.models.on_disk(revision) as folder:
                yield folder / MAIN

    @contextmanager
    def _connect(self, stored: bytes, spec: ModelSpec) -> Iterator[sources.Source]:
        endpoint = Endpoint.model_validate_json(stored)
        HostRule.recheck(self.settings.allow_hosts, endpoint.url)
        rate_limit = SharedRateLimit(self.store.redis, endpoint.public_url, spec)
        with sources.remote(endpoint, spec, rate_limit) as source:
            yield source


def _for_the_user(error: Exception, context: dict[str, str]) -> SaliqError:
    if isinstance(error, SaliqError):
        return error
    if isinstance(error, OSError) and says_full(error):
        return disk_full()
    log.error("An unexpected error.", exc_info=error, extra=context)
    return SaliqError(
        Cause.INTERNAL_ERROR, "The worker hit an unexpected error. Its log has the details."
    )
