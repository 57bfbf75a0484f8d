"""What an explanation can be found by, and what a list's filters ask for. Both are called terms."""

from dataclasses import dataclass
from typing import Self

from saliq_schemas.classes import synonyms
from saliq_schemas.filters import Filters
from saliq_schemas.models import split_version
from saliq_schemas.text import folded
from saliq_store.entries import Entry


@dataclass(frozen=True)
class Terms:
    facts: frozenset[str]
    """Each of these holds exactly, or not at all. An example is `status:failed`."""
    name: str
    """This is the name, or the part of it that is sought, without its letter case."""

    @classmethod
    def of(cls, entry: Entry) -> Self:
        explanation = entry.explanation
        facts = {f"key:{entry.owner}", f"status:{explanation.status}"}
        facts |= {f"model:{explanation.model}", f"model:{_without_version(entry)}"}
        if explanation.result:
            target = explanation.result.target
            facts |= {f"label:{each}" for each in synonyms(target.label or str(target.index))}
        facts |= _of_metadata(explanation.metadata)
        return cls(frozenset(facts), folded(explanation.name or ""))

    @classmethod
    def sought(cls, filters: Filters) -> Self:
        given = {"model": filters.model, "status": filters.status}
        given["label"] = folded(filters.label or "")
        facts = {f"{kind}:{value}" for kind, value in given.items() if value}
        return cls(frozenset(facts | _of_metadata(filters.metadata)), folded(filters.name or ""))

    def of_key(self, owner: str) -> "Terms":
        """Return the terms that also ask for the explanations of this key alone."""
        return Terms(self.facts | {f"key:{owner}"}, self.name)

    def satisfy(self, sought: "Terms") -> bool:
        return sought.facts <= self.facts and sought.name in self.name


NO_TERMS = Terms(frozenset(), "")


def _without_version(entry: Entry) -> str:
    request = entry.explanation.request
    return request.url or split_version(request.model or "")[0]


def _of_metadata(metadata: dict[str, str]) -> set[str]:
    """The key's length tells where it ends, since a key may hold any character."""
    return {f"metadata:{len(key)}:{key}:{value}" for key, value in metadata.items()}
