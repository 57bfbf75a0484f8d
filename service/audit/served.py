"""An audit by a service. Images go up ahead of their turn, so that no worker waits."""

import json
from base64 import b64encode
from collections import deque
from collections.abc import Callable
from typing import get_args

from schemas.audits import OF_THE_IMAGE, Audit, AuditFile, AuditImage, AuditRequest, Thresholds
from schemas.checks import Expected
from schemas.errors import SaliqError
from schemas.explanations import Explanation
from schemas.limits import MAX_IMAGE_BYTES
from service.audit.inputs import Case
from service.audit.output import Output
from service.client import Client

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
        explanation = client.wait(explanation, lambda _: None)
        saved = out.intact_record(case.name)
        if explanation.result and not (saved and saved.predicate["id"] == explanation.id):
            out.save(case.name, client.files(explanation))
        advance()

    path = f"/v1/audits/{out.resume(request, client.address, begin).id}"
    for case in cases:
        try:
            waiting.append((case, _submit(client, path, case)))
        except SaliqError as error:  # The service has noted it.
            if error.cause not in OF_THE_IMAGE:
                raise
            advance()
        while len(waiting) > AHEAD or (waiting and waiting[0][1].ended):
            collect()
    while waiting:
        collect()
    names = {case.name for case in cases}
    for line in client.call("GET", f"{path}/summary.jsonl").splitlines():
        if (name := json.loads(line)["name"]) not in names:  # Gone since an earlier run.
            client.call("DELETE", f"{path}/images", params={"name": name})
    files = {
        n: client.call("GET", f"{path}/{n}", params=limits.model_dump())
        for n in get_args(AuditFile)
    }
    out.write({"signing-key.pem": client.call("GET", "/v1/signing-key")} | files)


def _submit(client: Client, path: str, case: Case) -> Explanation:
    try:
        with case.path.open("rb") as file:
            image = file.read(MAX_IMAGE_BYTES + 1)
        named = AuditImage(name=case.name, expected=case.expected())
    except OSError:  # Sent empty, so that the audit lists it as not explained.
        image, named = b"", AuditImage(name=case.name)
    except SaliqError:  # The same for a mask that cannot be read.
        named = AuditImage(name=case.name, expected=Expected(mask=""))
    body = named.model_dump(mode="json") | {"image": b64encode(image).decode()}
    return Explanation.model_validate_json(client.call("POST", f"{path}/images", json=body))
