"""Collecting what a search finds, with the words and the pictures for each cue."""

from dataclasses import dataclass, field

from saliq.audits.shortcuts import judging, pictures, wording
from saliq.audits.shortcuts.experiments import Outcome
from saliq.audits.shortcuts.suspects import Suspect
from saliq_schemas.shortcuts import Candidate, ShortcutSearch


@dataclass
class Findings:
    search: ShortcutSearch = field(default_factory=ShortcutSearch)
    pictures: dict[str, bytes] = field(default_factory=dict)
    _count: int = 0

    def add(self, to: list[Candidate], suspect: Suspect, sentence: str) -> Candidate:
        """Add a cue to one of the search's lists."""
        self._count += 1
        candidate = Candidate(
            index=suspect.predicted.index,
            label=suspect.predicted.label,
            sentence=sentence,
            kind="fixed" if suspect.is_fixed else "moving",
            place=wording.place(suspect),
            images=suspect.sightings(),
            evidence=round(suspect.evidence, 4),
        )
        self._attach(candidate, "images", pictures.sightings(suspect))
        to.append(candidate)
        return candidate

    def add_tested(
        self, suspect: Suspect, removal: Outcome, paste: Outcome, calls: int, suspects: int
    ) -> None:
        search, made = self.search, (removal.experiment, paste.experiment)
        verdict = judging.verdict([each for each in made if each], suspects)
        lists = {"confirmed": search.shortcuts, "cleared": search.cleared}
        sentence = wording.tested(suspect, verdict, *made)
        candidate = self.add(lists.get(verdict, search.not_tested), suspect, sentence)
        candidate.removal, candidate.paste = made
        candidate.model_calls = calls
        search.model_calls += calls
        if removal.examples:
            title = "Removing the cue, or painting over a control patch"
            self._attach(candidate, "removal", pictures.edits(removal, title, "Removed"))
        if paste.examples:
            title = "Adding the cue to other images, or adding a control patch"
            self._attach(candidate, "paste", pictures.edits(paste, title, "Added"))

    def _attach(self, candidate: Candidate, subject: str, picture: bytes) -> None:
        candidate.pictures.append(name := f"cue-{self._count}-{subject}.png")
        self.pictures[name] = picture
