"""An audit on this machine."""

from collections.abc import Callable
from functools import partial
from hashlib import sha256
from typing import get_args
from uuid import uuid4

from saliq import pipeline
from saliq.audits import findings, verdicts
from saliq.audits.inputs import Case
from saliq.audits.memory import Memory
from saliq.audits.output import Output
from saliq.audits.summaries import AuditFiles
from saliq.audits.verdicts import Outcome
from saliq.measurement.journal import Journal
from saliq.models.opening import open_source, shown_name
from saliq.records.keys import own_key
from saliq_schemas.audits import Audit, AuditFile, AuditRequest, Row, Thresholds
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import ExplanationRequest
from saliq_schemas.models import ModelSpec
from saliq_schemas.pem import public_pem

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
    outcomes: dict[str, Outcome] = {}
    key = own_key()
    with open_source(request.model, spec) as source:
        request = request.model_copy(update={"model": shown_name(request.model)})
        asked = ExplanationRequest(**request.model_dump())
        source.complete(asked)
        asked.require_weights(source.sha256 is not None)
        where = sha256(f"{source.sha256} {source.spec.identity()}".encode()).hexdigest()
        audit = out.resume(request, where, lambda: Audit(request=request))
        memory = Memory(out)
        for case in cases:
            memory.note(case.name, region=case.has_region)
            try:
                image, asked.expected = case.image(), case.expected()
                if not out.done(case.name, image, asked.expected):
                    outcome = pipeline.explain(source, asked, image, Journal(), lambda _: None)
                    out.save(case.name, outcome.sign(uuid4().hex, key))
                row, finding = findings.read(case.name, partial(out.read, case.name))
            except Exception as error:  # One odd file must not end the audit.
                if isinstance(error, SaliqError) and error.cause in STOPPING:
                    raise
                row, finding = Row(name=case.name, error=findings.in_words(error)), None
            memory.note(case.name, finding)
            outcomes[case.name] = Outcome(row, finding, memory.histories[case.name])
            advance()
    for name, history in memory.histories.items():
        if name not in outcomes:
            outcomes[name] = Outcome(Row(name=name, error=verdicts.TAKEN_OUT), None, history)
    rows = verdicts.rows(list(outcomes.values()), limits)

    def overlay(row: Row) -> bytes:
        path = out.file(row.name, "overlay.png")
        return path.read_bytes() if path.is_file() else b""

    made = AuditFiles(audit, rows, limits, overlay, key)
    known = out.path / "signing-key.pem"
    earlier = known.read_bytes().replace(public_pem(key), b"") if known.exists() else b""
    out.write(
        {known.name: public_pem(key) + earlier} | {n: made.make(n) for n in get_args(AuditFile)}
    )
