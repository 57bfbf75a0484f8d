"""An audit by a service. Images go up ahead of their turn, so that no worker waits."""

import json
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import get_args

from saliq.audits.findings import in_words
from saliq.audits.inputs import Case
from saliq.audits.output import Output
from saliq.client import Client
from saliq_schemas.audits import (
    OF_THE_IMAGE,
    Audit,
    AuditFile,
    AuditImage,
    AuditRequest,
    Thresholds,
)
from saliq_schemas.checks import Expected
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Explanation

AHEAD = 128


def run(
    cases: list[Case],
    request: AuditRequest,
    server: str,
    limits: Thresholds,
    out: Output,
    advance: Callable[[], None],
) -> None:
    client, waiting = Client(server, patience=60), deque[tuple[Case, Explanation]]()

    def begin() -> Audit:
        return Audit.model_validate_json(
            client.call("POST", "/v1/audits", json=request.model_dump(mode="json"))
        )

    def collect() -> None:
        case, explanation = waiting.popleft()
        with _passing_over(Cause.NOT_FOUND):  # It was erased meanwhile, as its row will say.
            explanation = client.wait(explanation, lambda _: None)
            saved = out.intact_record(case.name)
            if explanation.result and not (saved and saved.predicate["id"] == explanation.id):
                out.save(case.name, client.files(explanation))
        advance()

    path = f"/v1/audits/{out.resume(request, client.address, begin).id}"
    for case in cases:
        if explanation := _submit(client, path, case):
            waiting.append((case, explanation))
        else:
            advance()
        while len(waiting) > AHEAD or (waiting and waiting[0][1].ended):
            collect()
    while waiting:
        collect()
    names = {case.name for case in cases}
    listed = _listed(client, path)
    if missing := names - listed:
        raise SaliqError(Cause.CONFLICT, f"The service's audit has no row for {min(missing)!r}.")
    for name in listed - names:  # These have gone since an earlier run.
        with _passing_over(Cause.NOT_FOUND):
            client.call("DELETE", f"{path}/images", params={"name": name})
    files = {
        n: client.call("GET", f"{path}/{n}", params=limits.model_dump(exclude_none=True))
        for n in get_args(AuditFile)
    }
    out.write({"signing-key.pem": client.call("GET", "/v1/signing-key")} | files)


def _listed(client: Client, path: str) -> set[str]:
    lines = client.call("GET", f"{path}/summary.jsonl").splitlines()
    return {json.loads(line)["name"] for line in lines}


def _submit(client: Client, path: str, case: Case) -> Explanation | None:
    """The result is None for an image that the audit now lists as not explained."""

    def post(named: AuditImage, image: bytes) -> Explanation:
        body = named.model_dump(mode="json") | {"image": b64encode(image).decode()}
        return Explanation.model_validate_json(client.call("POST", f"{path}/images", json=body))

    try:
        image, named = case.image(), AuditImage(name=case.name, expected=case.expected())
    except Exception as error:  # One odd file must not end the audit.
        image, region = b"", Expected() if case.has_region else None
        named = AuditImage(name=case.name, expected=region, unreadable=in_words(error))
    with _passing_over(*OF_THE_IMAGE):
        return post(named, image)
    return None


@contextmanager
def _passing_over(*causes: Cause) -> Iterator[None]:
    try:
        yield
    except SaliqError as error:
        if error.cause not in causes:
            raise
