"""Getting the `Source` of a stored model or of a prediction URL."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

from saliq.measurement import sources
from saliq.measurement.sources import Source
from saliq.models.builtin.catalogue import BUILT_IN
from saliq.models.files.folders import ModelFolder, OnnxFolder
from saliq.models.onnx.source import built_in_source, onnx_source
from saliq_schemas.endpoints import Endpoint, HostRule
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import ModelSpec
from saliq_schemas.settings import Settings
from saliq_store import Store
from saliq_store.entries import ENDPOINT, Entry
from saliq_store.models import MAIN
from saliq_store.presence import Presence
from saliq_store.rate_limit import SharedRateLimit
from saliq_workers.catalogue import find_revision
from saliq_workers.runner.model_cache import ModelCache


class CannotFetch(Exception):
    """This worker cannot get a built-in model's weights. Another one may."""

    def __init__(self, error: SaliqError) -> None:
        self.error = error


@dataclass(frozen=True)
class Opener:
    settings: Settings
    store: Store
    cache: ModelCache
    presence: Presence

    def source_of(self, entry: Entry) -> AbstractContextManager[Source]:
        request = entry.explanation.request
        if request.model:
            return self.registered(entry.explanation.model, entry.revision)
        endpoint = self.store.explanations.file(entry.id, ENDPOINT, "url")
        return self._connect(
            Endpoint.model_validate_json(endpoint), request.spec or ModelSpec(), entry.owner
        )

    @contextmanager
    def registered(self, name: str, revision: str) -> Iterator[Source]:
        """Open the version of a model that some work was given."""
        if (model := find_revision(self.store, name, revision)) is None:
            raise SaliqError(Cause.UNKNOWN_MODEL, f"{name!r} was deleted before its turn.")
        spec = model.spec.checked()
        with (self.registered_url if spec.protocol else self.loaded)(revision, spec) as source:
            # Trying a registered model again is not paid for by the request.
            yield replace(source, probe_calls=0, registered=model)

    def registered_url(
        self, revision: str, spec: ModelSpec, *, new: bool = False
    ) -> AbstractContextManager[Source]:
        """Someone is waiting to hear about a new one, so that gets no time to wake up."""

        def latest() -> Endpoint:
            return Endpoint.model_validate_json(self.store.models.endpoint(revision))

        return self._connect(latest(), spec, patient=not new, latest=None if new else latest)

    def loaded(
        self, revision: str, spec: ModelSpec, *, new: bool = False
    ) -> AbstractContextManager[Source]:
        """Load a model. Only a new one's config files are read: then its spec has their facts."""

        @contextmanager
        def files() -> Iterator[OnnxFolder]:
            # In a folder of its own, a graph's external tensors can name no other file of ours.
            with self.store.models.on_disk(revision) as folder:
                yield OnnxFolder(folder / MAIN, ModelFolder.at(folder, MAIN).configs if new else {})

        def load() -> Source:
            if revision not in BUILT_IN:
                return onnx_source(files, spec, self.settings)
            try:
                return built_in_source(revision, self.settings)
            except SaliqError as error:  # The model is ours, so the request is not at fault.
                raise CannotFetch(error) from error

        return self.cache.use(revision, load)

    @contextmanager
    def _connect(
        self,
        endpoint: Endpoint,
        spec: ModelSpec,
        owner: str = "",
        *,
        patient: bool = True,
        latest: Callable[[], Endpoint] | None = None,
    ) -> Iterator[Source]:
        """The limits that come with a key's own request hold back no other key."""
        HostRule.recheck(self.settings.allow_hosts, endpoint.url)
        name = f"{owner} {endpoint.public_url}".strip()
        rate_limit = SharedRateLimit(self.store.redis, name, spec, self.presence)
        with sources.remote(endpoint, spec, rate_limit, patient=patient, latest=latest) as source:
            yield source
