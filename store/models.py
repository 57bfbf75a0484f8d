"""Registered models: a record in Redis, and a file with the ONNX graph or the endpoint."""

from typing import cast

from redis import Redis

from schemas.errors import Cause, SaliqError
from schemas.models import Model
from store.blobs import Blobs

MODELS = "saliq:models"


def id_taken(model_id: str) -> SaliqError:
    return SaliqError(
        Cause.CONFLICT, f"There already is a model {model_id!r}. Delete it, or choose another id."
    )


class Models:
    def __init__(self, redis: Redis, blobs: Blobs) -> None:
        self._redis = redis
        self._blobs = blobs

    def add(self, model: Model) -> None:
        if not self._redis.hsetnx(MODELS, model.id, model.model_dump_json()):
            raise id_taken(model.id)

    def get(self, model_id: str) -> Model | None:
        record = cast(bytes | None, self._redis.hget(MODELS, model_id))
        return Model.model_validate_json(record) if record else None

    def all(self) -> list[Model]:
        records = cast(list[bytes], self._redis.hvals(MODELS))
        return sorted(map(Model.model_validate_json, records), key=lambda model: model.id)

    def delete(self, model: Model) -> None:
        self._redis.hdel(MODELS, model.id)
        self.delete_file(model.revision)

    def put_file(self, revision: str, data: bytes) -> None:
        self._blobs.put(f"models/{revision}/model", data)

    def file(self, revision: str) -> bytes:
        return self._blobs.get(f"models/{revision}/model")

    def delete_file(self, revision: str) -> None:
        self._blobs.delete_folder(f"models/{revision}")
