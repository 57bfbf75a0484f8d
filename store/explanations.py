"""Explanations: a record each in Redis, and a folder of files that belongs to it alone."""

from collections.abc import Callable, Mapping
from typing import Any, cast

from redis import Redis
from redis.client import Pipeline

from schemas.errors import Cause, SaliqError
from schemas.explanations import Explanation, ExplanationRequest, Result, ResultFile, Status, now
from store.blobs import Blobs
from store.models import Models
from store.queue import JobQueue

INDEX = "saliq:explanations"
FORMAT = 1


def record_key(explanation_id: str) -> str:
    """The record's hash, and the channel on which each change to it is announced."""
    return f"saliq:explanation:{explanation_id}"


def position(explanation: Explanation) -> str:
    """Its entry in the index, where entries sort by time."""
    return f"{explanation.created_at:%Y%m%d%H%M%S%f}-{explanation.id}"


class Explanations:
    def __init__(self, redis: Redis, blobs: Blobs, queue: JobQueue, models: Models) -> None:
        self._redis = redis
        self._blobs = blobs
        self._queue = queue
        self._models = models

    def submit(self, explanation: Explanation, image: bytes, revision: str) -> None:
        """Store the image, then the record and its job in one transaction.

        `revision` names the model's file. A request's own URL is filed under its explanation's id.
        """
        self._blobs.put(f"explanations/{explanation.id}/image", image)
        with self._redis.pipeline() as pipe:
            pipe.multi()
            fields: dict[Any, Any] = {"format": FORMAT, "record": _dump(explanation)}
            pipe.hset(record_key(explanation.id), mapping=fields)
            pipe.zadd(INDEX, {position(explanation): 0})
            self._queue.add("run_explanation", explanation.id, revision, pipeline=pipe)
            pipe.execute()

    def find(self, explanation_id: str) -> Explanation | None:
        return _load(self._redis.hget(record_key(explanation_id), "record"))

    def get(self, explanation_id: str) -> Explanation:
        if explanation := self.find(explanation_id):
            return explanation
        raise SaliqError(Cause.NOT_FOUND, f"There is no explanation {explanation_id!r}.")

    def page(self, limit: int, before: str | None) -> tuple[list[Explanation], str | None]:
        """The newest explanations before a position, and the position to go on from."""
        start = f"({before}" if before else "+"
        entries = cast(list[bytes], self._redis.zrevrangebylex(INDEX, start, "-", 0, limit + 1))
        with self._redis.pipeline() as pipe:
            for entry in entries[:limit]:
                pipe.hget(record_key(entry.decode().partition("-")[2]), "record")
            found = list(filter(None, map(_load, pipe.execute())))
        return found, entries[limit - 1].decode() if entries[limit:] else None

    def file(self, explanation_id: str, name: str) -> bytes:
        return self._blobs.get(f"explanations/{explanation_id}/{name}")

    def checkpoint(self, explanation_id: str) -> bytes | None:
        return cast(bytes | None, self._redis.hget(record_key(explanation_id), "checkpoint"))

    # Each change below returns the new record, or None if the explanation has ended or is gone.

    def start(self, explanation_id: str) -> Explanation | None:
        return self._change(explanation_id, {"status": "running", "started_at": now()})

    def complete(self, explanation_id: str, request: ExplanationRequest) -> Explanation | None:
        return self._change(explanation_id, {"request": request})

    def advance(self, explanation_id: str, progress: float, state: bytes) -> Explanation | None:
        def save(pipe: Pipeline) -> None:
            pipe.hset(record_key(explanation_id), "checkpoint", state)

        return self._change(explanation_id, {"progress": progress}, save)

    def hand_back(self, explanation_id: str, revision: str) -> Explanation | None:
        """Put a running explanation at the front of the queue, for another worker."""

        def enqueue(pipe: Pipeline) -> None:
            self._queue.add("run_explanation", explanation_id, revision, pipeline=pipe, first=True)

        return self._change(explanation_id, {"status": "queued"}, enqueue)

    def succeed(
        self, explanation_id: str, result: Result, files: Mapping[ResultFile, bytes]
    ) -> Explanation | None:
        for name, data in files.items():
            self._blobs.put(f"explanations/{explanation_id}/{name}", data)
        explanation = self._end(explanation_id, "succeeded", result=result, progress=1.0)
        # It may have been erased while the files were written.
        if not explanation and not self.find(explanation_id):
            self._blobs.delete_folder(f"explanations/{explanation_id}")
        return explanation

    def fail(self, explanation_id: str, error: SaliqError) -> Explanation | None:
        return self._end(explanation_id, "failed", error=error.problem())

    def cancel(self, explanation_id: str) -> Explanation | None:
        return self._end(explanation_id, "canceled")

    def erase(self, explanation: Explanation) -> None:
        key = record_key(explanation.id)
        with self._redis.pipeline() as pipe:
            pipe.delete(key)
            pipe.zrem(INDEX, position(explanation))
            pipe.publish(key, "")
            pipe.execute()
        self._blobs.delete_folder(f"explanations/{explanation.id}")
        self._forget_credentials(explanation)

    def _end(self, explanation_id: str, status: Status, **fields: Any) -> Explanation | None:
        def forget_state(pipe: Pipeline) -> None:
            pipe.hdel(record_key(explanation_id), "checkpoint")

        fields |= {"status": status, "finished_at": now()}
        if ended := self._change(explanation_id, fields, forget_state):
            self._forget_credentials(ended)
        return ended

    def _forget_credentials(self, explanation: Explanation) -> None:
        if explanation.request.url:
            self._models.delete_file(explanation.id)

    def _change(
        self,
        explanation_id: str,
        fields: dict[str, Any],
        also: Callable[[Pipeline], None] | None = None,
    ) -> Explanation | None:
        key = record_key(explanation_id)

        def attempt(pipe: Pipeline) -> Any:
            current = _load(pipe.hget(key, "record"))
            pipe.multi()
            if current is None or current.ended:
                return None
            first_start = {"started_at": current.started_at} if current.started_at else {}
            changed = current.model_copy(update=fields | first_start)
            pipe.hset(key, "record", _dump(changed))
            if also:
                also(pipe)
            pipe.publish(key, "")
            return changed

        changed: Any = self._redis.transaction(attempt, key, value_from_callable=True)
        return cast(Explanation | None, changed)


def _dump(explanation: Explanation) -> str:
    return explanation.model_dump_json(exclude={"links"})


def _load(record: Any) -> Explanation | None:
    return Explanation.model_validate_json(record) if record else None
