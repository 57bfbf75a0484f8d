"""An audit by a service. Images go up ahead of their turn, so that no worker waits."""

import json
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from time import sleep
from typing import get_args

from saliq.audits.findings import in_words
from saliq.audits.inputs import Case
from saliq.audits.output import Output
from saliq.audits.tasks import Task
from saliq.audits.verdicts import LEFT_BEHIND
from saliq.client.connection import SLOW_REPLY_SECONDS, Connection, path_of
from saliq.client.explanations import follow, stored_files
from saliq_schemas.audits import OF_THE_IMAGE, Audit, AuditFile, AuditImage
from saliq_schemas.checks import Expected
from saliq_schemas.errors import Cause, SaliqError, Unavailable
from saliq_schemas.explanations import Explanation

AHEAD = 128


def run(task: Task, connection: Connection, monitor: Callable[[float], None]) -> None:
    """Have the service explain the images that are not done yet, and fetch the summaries."""

    def begin() -> Audit:
        body = task.request.model_dump(mode="json")
        return connection.read(Audit, "POST", "/v1/audits", json=body)

    def fetch(name: str) -> bytes:
        limits = task.limits.model_dump(exclude_none=True)
        return connection.call(
            "GET", f"{path}/{name}", params=limits, reply_seconds=SLOW_REPLY_SECONDS
        )

    path = path_of("audits", task.out.resume(task.request, connection.address, begin))
    _go_through(task.cases, task.out, connection, path, monitor)
    rows = {row["name"]: row for row in map(json.loads, fetch("summary.jsonl").splitlines())}
    names = {case.name for case in task.cases}
    if missing := names - rows.keys():
        raise SaliqError(Cause.CONFLICT, f"The service's audit has no row for {min(missing)!r}.")
    for name in rows.keys() - names:  # These have gone since an earlier run.
        _erase(connection, f"{path}/images", name=name)
    behind = [case for case in task.cases if LEFT_BEHIND in rows[case.name]["doubts"]]
    for case in behind:  # The service explains the same image again only once that is gone.
        _erase(connection, f"/v1/explanations/{rows[case.name]['explanation']}")
    _go_through(behind, task.out, connection, path, monitor)
    files = {name: fetch(name) for name in get_args(AuditFile)}
    task.out.write({"signing-key.pem": connection.call("GET", "/v1/signing-key")} | files)


def _go_through(
    cases: list[Case],
    out: Output,
    connection: Connection,
    path: str,
    monitor: Callable[[float], None],
) -> None:
    """Send the images, and save each one's results as it ends."""
    waiting, finished = deque[tuple[Case, Explanation]](), count(1)

    def advance() -> None:
        monitor(next(finished) / len(cases))

    def collect() -> None:
        case, explanation = waiting.popleft()
        with _passing_over(Cause.NOT_FOUND):  # It was erased meanwhile, as its row will say.
            if not explanation.ended:
                explanation = follow(connection, explanation.links["self"])
            saved = out.intact_record(case.name)
            if explanation.result and not (saved and saved.predicate["id"] == explanation.id):
                out.save(case.name, stored_files(connection, explanation))
        advance()

    for case in cases:
        if explanation := _submit(connection, path, case):
            waiting.append((case, explanation))
        else:
            advance()
        while len(waiting) > AHEAD or (waiting and waiting[0][1].ended):
            collect()
    while waiting:
        collect()


def _erase(connection: Connection, path: str, **params: str) -> None:
    with _passing_over(Cause.NOT_FOUND):
        connection.call("DELETE", path, params=params, repeatable=True)


def _submit(connection: Connection, path: str, case: Case) -> Explanation | None:
    """The result is None for an image that the audit now lists as not explained."""
    try:
        image, named = case.image(), AuditImage(name=case.name, expected=case.expected())
    except Unavailable:  # The bucket is down, which would fail all the other images too.
        raise
    except Exception as error:  # One odd file must not end the audit.
        image, region = b"", Expected() if case.has_region else None
        named = AuditImage(name=case.name, expected=region, unreadable=in_words(error))
    body = named.model_dump(mode="json") | {"image": b64encode(image).decode()}
    with _passing_over(*OF_THE_IMAGE):
        while True:
            with _passing_over(Cause.QUEUE_FULL):  # Room is made as the earlier images end.
                return connection.read(
                    Explanation, "POST", f"{path}/images", json=body, repeatable=True
                )
            sleep(1)
    return None


@contextmanager
def _passing_over(*causes: Cause) -> Iterator[None]:
    try:
        yield
    except SaliqError as error:
        if error.cause not in causes:
            raise
