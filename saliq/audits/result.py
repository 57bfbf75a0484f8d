"""`saliq.Audit`"""

from pathlib import Path

from saliq.audits import verdicts
from saliq.records import signing
from saliq_schemas.audits import Row, Verdict
from saliq_schemas.findings import Findings
from saliq_schemas.text import for_a_terminal


class Audit:
    """A finished audit, as `saliq.audit` and `saliq.Client.audit` return it.

    An image is *doubtful* if its map cannot be relied on, or lies outside the region where the
    model should look. A *shortcut* is something that the model uses in place of the thing itself,
    such as a watermark. The *manifest* is the file that signs the audit's results.

    Attributes
    ----------
    passed : bool or None
        Whether it kept within the limits. It is None if no limit was set.
    findings : Findings
        What ``findings.json`` holds: the ``sentences`` that sum it up, the ``shortcuts``, how the
        ``search`` for them went, the accuracy and the errors under ``truth``, and the ``classes``.
    verdict : Verdict
        What the manifest signs: ``passed``, the ``thresholds``, and the numbers of ``doubtful`` and
        ``failed`` images.
    rows : list of Row
        There is one for each image, the doubtful ones first, with its ``name``, ``doubts``,
        ``error``, ``label``, ``probability``, the share of its map ``outside`` the expected region,
        and the map's verdict ``trust``. With true labels it also has ``truth``, ``predicted``,
        ``correct`` and ``group``.
    report : pathlib.Path
        The file ``report.html``.
    folder : pathlib.Path
        It holds the report, the findings, the manifest and each image's results.
    left_out : list of pathlib.Path
        The hidden files, tables, texts and models that were not taken for images.
    id : str
        A service knows the audit by this.

    Examples
    --------
    >>> audit = saliq.audit("photos", "mobilenet-v3-small", max_doubtful=0.1)
    >>> [row.name for row in audit.rows if row.doubts]
    ['blurred.jpg']
    """

    def __init__(self, folder: Path, left_out: list[Path]) -> None:
        self.folder, self.report, self.left_out = folder, folder / "report.html", left_out
        self.verdict = Verdict(**signing.read((folder / "manifest").read_bytes()).predicate)
        self.id, self.passed = self.verdict.audit.id, self.verdict.passed
        lines = (folder / "summary.jsonl").read_bytes().splitlines()
        self.rows = [Row.model_validate_json(line) for line in lines]
        self.findings = Findings.model_validate_json((folder / "findings.json").read_bytes())

    def __bool__(self) -> bool:
        """`assert saliq.audit(...)` holds only for an audit that has passed its limits."""
        return self.passed is True

    def __str__(self) -> str:
        lines = [self._counts, f"Maps: {verdicts.trust_counts(self.rows)}"]
        if self.left_out:
            lines.append(f"Left out as hidden, or as tables, text or models: {len(self.left_out)}")
        checks = verdicts.checks(self.rows, self.findings, self.verdict.thresholds)
        lines += [*self.findings.sentences, verdicts.IN_WORDS[self.passed]]
        lines += [f"  {check.sentence}" for check in checks if not check.passed]
        return for_a_terminal([*lines, str(self.report)])

    def __repr__(self) -> str:
        return f"<saliq.Audit of {self._counts}. {verdicts.IN_WORDS[self.passed]}>"

    @property
    def _counts(self) -> str:
        doubtful, failed = self.verdict.doubtful, self.verdict.failed
        return f"{len(self.rows)} images: {doubtful} doubtful, {failed} not explained"
