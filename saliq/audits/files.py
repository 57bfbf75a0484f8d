"""An audit's files under one set of limits, and the manifest that signs them and every record."""

import csv
from dataclasses import dataclass
from functools import cached_property
from io import StringIO

from saliq.audits import accuracy, report, sentences, verdicts
from saliq.audits.summary import Contrast, Summary
from saliq.records import signing
from saliq_schemas.audits import Audit, AuditFile, Overview, Row, Thresholds, Verdict
from saliq_schemas.findings import Findings, Search
from saliq_schemas.records import AUDIT, Statement, Subject

SIGNED: tuple[AuditFile, ...] = "summary.csv", "summary.jsonl", "findings.json", "report.html"


@dataclass(frozen=True)
class AuditFiles:
    """The same summary gives the same bytes, so the manifest can be fetched by itself."""

    audit: Audit
    summary: Summary
    thresholds: Thresholds

    @cached_property
    def rows(self) -> list[Row]:
        return verdicts.doubtful_first(
            verdicts.rows(self.summary.contents.outcomes, self.thresholds)
        )

    @cached_property
    def findings(self) -> Findings:
        contents = self.summary.contents
        truth = accuracy.truth_of(self.rows, contents.contrasts)
        return Findings(
            sentences=sentences.of_findings(contents, self.rows, truth, self.thresholds),
            shortcuts=contents.search.shortcuts,
            search=Search.of(contents.search),
            truth=truth,
            classes=contents.classes,
        )

    @cached_property
    def verdict(self) -> Verdict:
        return verdicts.verdict(self.audit, self.rows, self.findings, self.thresholds)

    def overview(self) -> Overview:
        found, truth = len(self.findings.shortcuts), self.findings.truth
        return Overview(
            doubtful=self.verdict.doubtful,
            failed=self.verdict.failed,
            shortcuts=found if found or self.findings.search.complete else None,
            accuracy=truth.accuracy if truth else None,
        )

    def unsigned(self, name: AuditFile) -> bytes:
        """Return one of the `SIGNED` files."""
        match name:
            case "summary.csv":
                return _csv(self.rows)
            case "summary.jsonl":
                return "".join(row.model_dump_json() + "\n" for row in self.rows).encode()
            case "findings.json":
                return self.findings.model_dump_json(indent=2).encode()
            case _:
                return report.render(self.summary, self.rows, self.findings, self.verdict)

    def all(self, private_pem: bytes) -> dict[str, bytes]:
        """Return the files and the findings' pictures by their paths, and last the manifest."""
        files = self.summary.pictures | {name: self.unsigned(name) for name in SIGNED}
        explanations: list[Row | Contrast] = [*self.rows, *self.summary.contents.contrasts.values()]
        records = {f"{e.folder}/record": e.record_sha256 for e in explanations if e.record_sha256}
        statement = Statement(
            subject=[
                *(Subject.of(name, file) for name, file in files.items()),
                *(Subject(name=name, digest={"sha256": each}) for name, each in records.items()),
            ],
            predicate_type=AUDIT,
            predicate=self.verdict.model_dump(mode="json"),
        )
        return files | {"manifest": signing.sign(statement, private_pem)}


def _csv(rows: list[Row]) -> bytes:
    """The file begins with the mark by which Excel knows UTF-8."""
    writer = csv.writer(text := StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(Row.model_fields)
    for row in rows:
        cells = vars(row) | {"doubts": "; ".join(row.doubts), "notes": " ".join(row.notes)}
        writer.writerow(map(_as_text, cells.values()))
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{cell}" if formula else cell
