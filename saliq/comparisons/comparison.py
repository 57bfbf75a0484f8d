"""`saliq.Comparison`"""

from collections.abc import Callable
from pathlib import Path

from saliq.comparisons import report
from saliq.comparisons.differences import ranked
from saliq_schemas.comparisons import Difference, Differences, Outcome
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.text import for_a_terminal

PRINTED = 10


class Comparison:
    """How two audits of the same images differ, as `saliq.compare` returns it.

    An image has *changed* if the two models' answers differ. It has *moved* if they agree, but
    its two maps differ by more than their standard errors allow.

    Attributes
    ----------
    items : list of Difference
        There is one for each image, with its ``name``, its ``outcome`` and a ``sentence``. Those
        that differ come first, ranked by how much of their evidence moved.
    changed, moved, unchanged, not_compared : list of Difference
        The items with each outcome, in the same order.
    a, b : AuditName
        Each audit's ``id`` and ``model``.
    report : pathlib.Path
        The file ``report.html``, with the two maps side by side.
    folder : pathlib.Path
        It holds the report and ``comparison.json``.

    Examples
    --------
    >>> comparison = saliq.compare("old-audit", "new-audit")
    >>> [each.name for each in comparison.moved]
    ['cats/017.jpg']
    """

    def __init__(self, found: Differences, folder: Path) -> None:
        self.a, self.b, self.items = found.a, found.b, ranked(found.items)
        self.changed, self.moved = self._with("changed"), self._with("moved")
        self.unchanged, self.not_compared = self._with("unchanged"), self._with("not_compared")
        self.folder, self.report = folder, folder / "report.html"

    @property
    def counts(self) -> str:
        """These are the numbers of images with each outcome, in words."""
        return (
            f"{len(self.changed)} changed, {len(self.moved)} moved, "
            f"{len(self.unchanged)} unchanged, {len(self.not_compared)} not compared"
        )

    def __str__(self) -> str:
        lines = [f"A is {self.a}, and B is {self.b}.", f"{len(self.items)} images: {self.counts}"]
        differing = self.items[: len(self.changed) + len(self.moved)]
        lines += [f"  {e.outcome:7} {e.name}: {e.sentence}" for e in differing[:PRINTED]]
        if len(differing) > PRINTED:
            lines.append(f"  The report has {len(differing) - PRINTED} more.")
        for reason, names in report.by_reason(self.not_compared)[:PRINTED]:
            lines.append(f"Not compared ({len(names)}, such as {names[0]}): {reason}")
        return for_a_terminal([*lines, str(self.report)])

    def __repr__(self) -> str:
        return f"<saliq.Comparison of {len(self.items)} images: {self.counts}>"

    def _with(self, outcome: Outcome) -> list[Difference]:
        return [each for each in self.items if each.outcome == outcome]


def require_own_folder(folder: Path) -> None:
    """An audit and an explanation each have a report.html that must not be replaced."""
    if any((folder / name).exists() for name in ("audit.json", "manifest", "record")):
        raise SaliqError(
            Cause.CONFLICT, f"{folder} holds other results. Change --out (in Python, out)."
        )


def written(
    found: Differences, overlays: Callable[[Difference], list[bytes]], folder: Path
) -> Comparison:
    """`overlays` gives an image's overlay.png from each audit. One that is lost is empty."""
    comparison = Comparison(found, folder)
    in_order = Differences(a=found.a, b=found.b, items=comparison.items)
    page = report.render(in_order, overlays)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "comparison.json").write_text(in_order.model_dump_json(indent=1), "utf-8")
    comparison.report.write_bytes(page)
    return comparison
