"""Registered models. Each version has a record in Redis, and a folder with its files or its URL."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, cast

from redis import Redis
from redis.client import Pipeline

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import Model, split_version
from saliq_store import formats
from saliq_store.blobs import Blobs, Content
from saliq_store.erasures import note_erasure
from saliq_store.orphans import Orphans

MODELS = "saliq:models"
"""This hash has the newest version of each id."""
LAST_NUMBERS = "saliq:model-numbers"
"""This hash has the highest version of each id that lost one, so that no number is used again."""
MAIN = "model"
"""This file is the graph, or the endpoint. A graph's other files lie beside it."""


def id_taken(model_id: str) -> SaliqError:
    return SaliqError(
        Cause.CONFLICT,
        f"id: there already is a model {model_id!r}. Choose another id, or add a new "
        "version of that model.",
    )


def _folder(revision: str) -> str:
    return f"models/{revision}"


def _earlier(model_id: str) -> str:
    """Name the hash of an id's other versions, by their numbers."""
    return f"saliq:model-versions:{model_id}"


class Models:
    def __init__(self, redis: Redis, blobs: Blobs, orphans: Orphans) -> None:
        self._redis, self._blobs, self._orphans = redis, blobs, orphans

    @contextmanager
    def draft(self, revision: str, files: Mapping[str, Content]) -> Iterator[None]:
        """Store the files for a worker to check. They stay only if `add` is called in here."""
        with self._orphans.draft(_folder(revision)):
            self.put(revision, files)
            yield

    @contextmanager
    def trial(self, revision: str, files: Mapping[str, Content]) -> Iterator[None]:
        """Store the files for a worker to check, and erase them afterwards."""
        with self.draft(revision, files):
            yield
        self._orphans.clear(_folder(revision))

    def add(self, model: Model, *, new_version: bool = False) -> Model:
        """Store the model as its id's next version. Only a `new_version` may follow another."""

        def attempt(pipe: Pipeline) -> Any:
            versions = self.versions(model.id)
            if stored := [each for each in versions if each.revision == model.revision]:
                return stored[0]  # Only the reply to a first try was lost.
            if versions and not new_version:
                raise id_taken(model.id)
            numbered = model.model_copy(update={"version": self._last(model.id, versions) + 1})
            pipe.multi()
            if versions:
                pipe.hset(_earlier(model.id), str(versions[0].version), formats.dump(versions[0]))
            pipe.hset(MODELS, model.id, formats.dump(numbered))
            self._orphans.keep(pipe, _folder(model.revision))
            return numbered

        return cast(Model, self._change(model.id, attempt))

    def get(self, name: str) -> Model | None:
        """Return the version that `ID@N` names, or the newest one for a bare id."""
        model_id, version = split_version(name)
        with self._redis.pipeline() as pipe:
            pipe.hget(_earlier(model_id), str(version))
            pipe.hget(MODELS, model_id)
            earlier, newest = pipe.execute()
        model = formats.load(Model, earlier or newest) if newest else None
        return model if model and version in (None, model.version) else None

    def versions(self, model_id: str) -> list[Model]:
        """Return an id's versions, the newest first."""
        with self._redis.pipeline() as pipe:
            pipe.hget(MODELS, model_id)
            pipe.hvals(_earlier(model_id))
            newest, earlier = pipe.execute()
        found = [formats.load(Model, each) for each in (newest, *earlier) if each]
        return sorted(found, key=lambda model: model.version, reverse=True)

    def all(self) -> list[Model]:
        """Return the newest version of each id."""
        records = cast(list[bytes], self._redis.hvals(MODELS))
        return sorted((formats.load(Model, each) for each in records), key=lambda model: model.id)

    def folders(self) -> set[str]:
        """Return every folder that a registered model owns. Others are erased in time."""
        return {_folder(each.revision) for model in self.all() for each in self.versions(model.id)}

    def delete(self, name: str) -> None:
        """Delete the version that `ID@N` names, or all versions of a bare id."""
        model_id, version = split_version(name)

        def attempt(pipe: Pipeline) -> Any:
            versions = self.versions(model_id)
            gone = [each for each in versions if version in (None, each.version)]
            kept = [each for each in versions if each not in gone]
            last = self._last(model_id, versions)
            pipe.multi()
            pipe.hset(LAST_NUMBERS, model_id, last)
            pipe.hdel(MODELS, model_id)
            if kept:
                pipe.hset(MODELS, model_id, formats.dump(kept[0]))
            for each in (*gone, *kept[:1]):
                pipe.hdel(_earlier(model_id), str(each.version))
            for each in gone:
                self._orphans.discard(pipe, _folder(each.revision))
            note_erasure(pipe)
            return gone

        for each in self._change(model_id, attempt):
            self._orphans.clear(_folder(each.revision))

    def put(self, revision: str, files: Mapping[str, Content]) -> None:
        self._blobs.put(_folder(revision), files)

    def replace_endpoint(self, model: Model, endpoint: bytes) -> None:
        """Store other credentials under the same revision, so that queued work finds them."""
        self.put(model.revision, {MAIN: endpoint})
        if model.revision not in (each.revision for each in self.versions(model.id)):
            self._orphans.clear(_folder(model.revision))
            raise SaliqError(Cause.NOT_FOUND, f"The model {model.id!r} has been deleted.")

    def endpoint(self, revision: str) -> bytes:
        return self._blobs.get(f"{_folder(revision)}/{MAIN}")

    def on_disk(self, revision: str) -> AbstractContextManager[Path]:
        return self._blobs.on_disk(_folder(revision))

    def _last(self, model_id: str, versions: list[Model]) -> int:
        """Return the highest number that the id has ever had, or 0."""
        noted = cast(bytes | None, self._redis.hget(LAST_NUMBERS, model_id))
        return max([int(noted or 0), *(each.version for each in versions)])

    def _change(self, model_id: str, attempt: Any) -> Any:
        watched = MODELS, LAST_NUMBERS, _earlier(model_id)
        return self._redis.transaction(attempt, *watched, value_from_callable=True)
