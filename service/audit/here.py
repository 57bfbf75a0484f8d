"""An audit on this machine."""

from collections.abc import Callable
from hashlib import sha256
from typing import get_args

from schemas.audits import Audit, AuditFile, AuditRequest, Row, Thresholds
from schemas.errors import Cause, SaliqError
from schemas.explanations import ExplanationRequest
from schemas.models import ModelSpec
from schemas.pem import public_pem
from service import local
from service.audit.inputs import Case
from service.audit.output import Output
from workers.evidence import audit_rows
from workers.evidence.audit_files import AuditFiles

STOPPING = Cause.ENDPOINT_FAILED, Cause.UNAVAILABLE, Cause.QUOTA_SPENT
"""These are no image's fault, and would fail all the others."""


def run(
    cases: list[Case],
    request: AuditRequest,
    spec: ModelSpec,
    limits: Thresholds,
    out: Output,
    advance: Callable[[], None],
) -> None:
    rows, key = [], local.signing_key()
    with local.open_source(request.model, spec) as source:
        request = request.model_copy(update={"model": local.shown_name(request.model)})
        asked = ExplanationRequest(**request.model_dump())
        source.complete(asked)
        asked.require_weights(source.sha256 is not None)
        where = sha256(f"{source.sha256} {source.spec.identity()}".encode()).hexdigest()
        audit = out.resume(request, where, lambda: Audit(request=request))
        for case in cases:
            try:
                image, asked.expected = case.path.read_bytes(), case.expected()
                done = out.done(case.name, image, asked.expected)
                files = {} if done else local.explain_on(source, asked, image, lambda _: None)[1]
            except (SaliqError, OSError) as error:
                if isinstance(error, SaliqError) and error.cause in STOPPING:
                    raise
                rows.append(
                    Row(name=case.name, error=getattr(error, "strerror", None) or str(error))
                )
            else:
                out.save(case.name, files)
                rows.append(
                    audit_rows.row(case.name, out.file(case.name, "record").read_bytes(), limits)
                )
            advance()
    made = AuditFiles(
        audit, rows, limits, lambda r: out.file(r.name, "overlay.png").read_bytes(), key
    )
    known = out.path / "signing-key.pem"
    earlier = known.read_bytes().replace(public_pem(key), b"") if known.exists() else b""
    out.write(
        {known.name: public_pem(key) + earlier} | {n: made.make(n) for n in get_args(AuditFile)}
    )
