"""An audit by a service. Images go up ahead of their turn, so that no worker waits."""

import json
from base64 import b64encode
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from itertools import count
from time import sleep

from saliq.audits.inputs import Case
from saliq.audits.observations import in_words, intact_record
from saliq.audits.output import Output
from saliq.audits.tasks import EXPLAINED, Task
from saliq.audits.truth import Label, true_classes
from saliq.audits.verdicts import LEFT_BEHIND, TAKEN_OUT
from saliq.client.audits import summary_files, unzipped
from saliq.client.connection import Connection, path_of
from saliq.client.explanations import follow, stored_files
from saliq.client.models import Models
from saliq.measurement.measure import Monitor
from saliq.progress import between
from saliq.records import signing
from saliq_schemas.audits import OF_THE_IMAGE, Audit, AuditImage, contrast_folder, image_folder
from saliq_schemas.checks import Expected
from saliq_schemas.errors import Cause, SaliqError, Unavailable
from saliq_schemas.explanations import Explanation

AHEAD = 128


def run(task: Task, connection: Connection, monitor: Monitor) -> None:
    """Have the service explain the images that are not done yet, and fetch the summary."""

    def begin() -> Audit:
        body = task.request.model_dump(mode="json")
        return connection.read(Audit, "POST", "/v1/audits", json=body)

    if task.labels:  # A label that is no class is refused before any image goes up.
        true_classes(task.labels, Models(connection).get(task.request.model).spec)
    path = path_of("audits", task.out.resume(task.request, connection.address, begin))
    explaining, summing_up = between(monitor, 0, EXPLAINED), between(monitor, EXPLAINED, 1)
    _go_through(task.cases, task, connection, path, explaining)
    files = summary_files(connection, path, task.limits, summing_up)
    rows = {row["name"]: row for row in map(json.loads, files["summary.jsonl"].splitlines())}
    names = {case.name for case in task.cases}
    if missing := names - rows.keys():
        raise SaliqError(Cause.CONFLICT, f"The service's audit has no row for {min(missing)!r}.")
    gone = [name for name in rows.keys() - names if rows[name]["error"] != TAKEN_OUT]
    for name in gone:
        _erase(connection, f"{path}/images", name=name)
    behind = [case for case in task.cases if LEFT_BEHIND in rows[case.name]["doubts"]]
    for case in behind:  # The service explains the same image again only once that is gone.
        _erase(connection, f"/v1/explanations/{rows[case.name]['explanation']}")
    if gone or behind:
        _go_through(behind, task, connection, path, explaining)
        files = summary_files(connection, path, task.limits, summing_up)
    _save_contrasts(task.out, connection, path, files)
    task.out.conclude({"signing-key.pem": connection.call("GET", "/v1/signing-key")} | files)


def _save_contrasts(
    out: Output, connection: Connection, path: str, files: dict[str, bytes]
) -> None:
    """Fetch the contrasts that the manifest signs, and that the folder does not have yet."""
    signed, truth = (
        signing.read(files["manifest"]).digests,
        json.loads(files["findings.json"])["truth"],
    )
    for error in truth["errors"] if truth else []:
        folder = contrast_folder(error["name"])
        read, digest = out.reader(folder), signed.get(f"{folder}/record")
        if digest and not (intact_record(read) and sha256(read("record")).hexdigest() == digest):
            archive = connection.call("GET", f"{path}/contrast.zip", params={"name": error["name"]})
            out.save(folder, unzipped(archive))


def _go_through(
    cases: list[Case], task: Task, connection: Connection, path: str, monitor: Monitor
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
            saved = intact_record(task.out.reader(folder := image_folder(case.name)))
            if explanation.result and not (saved and saved.predicate["id"] == explanation.id):
                task.out.save(folder, stored_files(connection, explanation))
        advance()

    for case in cases:
        if explanation := _submit(connection, path, case, task.labels.get(case.name)):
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


def _submit(
    connection: Connection, path: str, case: Case, label: Label | None
) -> Explanation | None:
    """The result is None for an image that the audit now lists as not explained."""
    try:
        image, named = case.image(), AuditImage(name=case.name, expected=case.expected())
    except Unavailable:  # The bucket is down, which would fail all the other images too.
        raise
    except Exception as error:  # One odd file must not end the audit.
        image, region = b"", Expected() if case.has_region else None
        named = AuditImage(name=case.name, expected=region, unreadable=in_words(error))
    named.truth = label.text if label else None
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
