"""Explaining each wrong prediction: what speaks for the predicted class, and against the true one?

A contrast is an explanation of its own, so an image's own map never depends on its label.
"""

from dataclasses import dataclass
from hashlib import sha256
from typing import Protocol, Self

from saliq.audits import gallery, observations
from saliq.audits.summary import Contrast
from saliq.audits.threads import map_in_threads
from saliq.measurement.measure import Monitor
from saliq.records import signing
from saliq.records.provenance import is_outdated
from saliq.stored_maps import Read
from saliq_schemas.audits import OF_THE_IMAGE, AuditRequest, Row, contrast_folder, explanation_name
from saliq_schemas.checks import Expected
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import ExplanationRequest
from saliq_schemas.records import Provenance

OF_THE_STORE = Cause.STORAGE_FAILED, Cause.STORAGE_FULL
"""No summary can be kept after one of these."""
OF_ONE_CONTRAST = *OF_THE_IMAGE, Cause.UNKNOWN_CLASS, Cause.NOT_FOUND
"""Any other failure would meet all the contrasts, so the rest are not tried."""


class Contrasts(Protocol):
    """The place that makes and keeps an audit's contrasts."""

    @property
    def at_once(self) -> int: ...

    def contrast_files(self, row: Row) -> Read:
        """Give the files of the image's contrast, which are missing or empty if it has none."""

    def explain_contrast(self, row: Row, request: ExplanationRequest, monitor: Monitor) -> None:
        """Explain the image, and keep the results as its contrast."""


@dataclass(frozen=True)
class Mistaken:
    row: Row
    predicted: int
    truth: int
    expected: Expected | None
    has_contrast: bool
    """The image's own map sets the two classes against each other already."""

    @classmethod
    def of(cls, row: Row, facts: Provenance, predicted: int, truth: int) -> Self:
        result, spec = facts.result, facts.spec
        if result.contrast:
            against_truth = result.contrast.index == truth
        else:  # What speaks for one of two classes speaks against the other.
            against_truth = spec.classes == 2 and not spec.output.startswith("multilabel")
        has_contrast = against_truth and result.target.index == predicted
        return cls(row, predicted, truth, facts.checks.expected, has_contrast)


@dataclass(frozen=True)
class Contrasted:
    contrasts: dict[str, Contrast]
    pictures: list[bytes]
    """These are the contrasts' entries in the report's gallery."""
    whole: bool
    """No failure kept the others from being tried."""


def explain_all(
    site: Contrasts, request: AuditRequest, mistakes: list[Mistaken], side: int, monitor: Monitor
) -> Contrasted:
    """Make the contrasts that the site does not have yet. One that fails gets a note."""
    stopped_by: list[SaliqError] = []

    def explain(mistake: Mistaken, advance: Monitor) -> tuple[Contrast, bytes]:
        row, read = mistake.row, site.contrast_files(mistake.row)
        if mistake.has_contrast:
            return Contrast(folder=row.folder, record_sha256=row.record_sha256), b""
        if not (facts := _kept(mistake, read)):
            if stopped_by:
                return Contrast(note=str(stopped_by[0])), b""
            try:
                site.explain_contrast(row, _request_for(mistake, request), advance)
            except SaliqError as error:
                if error.cause in OF_THE_STORE:
                    raise
                if error.cause not in OF_ONE_CONTRAST:
                    stopped_by.append(error)
                return Contrast(note=str(error)), b""
            facts = signing.read_facts(read("record"))
        digest = sha256(read("record")).hexdigest()
        contrast = Contrast(folder=contrast_folder(row.name), record_sha256=digest)
        return contrast, gallery.entry(digest, facts, read, side)

    made = map_in_threads(explain, mistakes, site.at_once if mistakes else 1, monitor)
    by_name = {each.row.name: contrast for each, (contrast, _) in zip(mistakes, made, strict=True)}
    return Contrasted(by_name, [picture for _, picture in made], whole=not stopped_by)


def _request_for(mistake: Mistaken, request: AuditRequest) -> ExplanationRequest:
    classes = {"target": mistake.predicted, "contrast": mistake.truth}
    checks = {"evaluate": False, "sanity_check": False, "expected": mistake.expected}
    name = explanation_name(mistake.row.name)
    return ExplanationRequest(**request.model_dump() | classes | checks, name=name)


def _kept(mistake: Mistaken, read: Read) -> Provenance | None:
    """Return the facts of an earlier contrast, if that is whole, current and asked the same."""
    statement = observations.intact_record(read)
    if not statement or statement.digests["image"] != mistake.row.image_sha256:
        return None
    facts = Provenance(**statement.predicate)
    asked = facts.plan.target, facts.plan.contrast, facts.checks.expected
    same = asked == (mistake.predicted, mistake.truth, mistake.expected)
    return facts if same and not is_outdated(facts) else None
