"""What an audit is asked to do, whether on this machine or by a service."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from saliq.api.arguments import PathLike, SpecLike, parse, parse_call
from saliq.audits import inputs
from saliq.audits.output import Output
from saliq.audits.result import Audit
from saliq.audits.truth import Label, read_labels
from saliq_schemas.audits import AuditRequest, Thresholds
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import ModelSpec

EXPLAINED = 0.9
"""The images have been explained at this share of an audit, and the rest is its summary."""


@dataclass(frozen=True)
class Task:
    cases: list[inputs.Case]
    left_out: list[Path]
    request: AuditRequest
    spec: ModelSpec
    limits: Thresholds
    out: Output
    labels: dict[str, Label]
    """These are the true labels, under the images' names."""

    def result(self) -> Audit:
        return Audit(self.out.path, self.left_out)


def prepare(
    folder: PathLike,
    model: str,
    spec: SpecLike,
    *,
    boxes: PathLike | None = None,
    masks: PathLike | None = None,
    truth: PathLike | None = None,
    out: PathLike | None = None,
    **fields: Any,
) -> Task:
    """Check the arguments and list the images. Nothing is written yet."""
    limits = parse(Thresholds, {name: fields.pop(name, None) for name in Thresholds.model_fields})
    if limits.max_outside is not None and boxes is None and masks is None:
        raise SaliqError(
            Cause.INVALID_REQUEST, "max_outside needs boxes or masks (--boxes or --masks)."
        )
    request, stated = parse_call(AuditRequest, model, spec, fields)
    output = Output(Path(f"{inputs.folder_name(folder)}-audit" if out is None else out))
    left_out: list[Path] = []
    table = None if boxes is None else Path(boxes)
    cases = inputs.cases(folder, output.path, table, masks, left_out.append)
    labels = {} if truth is None else read_labels(truth, cases, folder)
    return Task(cases, left_out, request, stated, limits, output, labels)
