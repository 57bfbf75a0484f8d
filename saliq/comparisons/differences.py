"""What differs between two models on one image. Nothing that was not checked counts as equal."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf
from typing import TypeVar

from saliq.comparisons import answers, evidence
from saliq.comparisons.results import Lookup, NotComparable, Result
from saliq.rendering import titles
from saliq.rendering.answers import frame_of
from saliq_schemas.comparisons import Difference, Movement, Reply

Argument = TypeVar("Argument")
Value = TypeVar("Value")


def difference(name: str, in_a: Lookup, in_b: Lookup, images: int) -> Difference:
    """`images` is how many names the two audits have together."""
    found = Difference(name=name, outcome="not_compared", sentence="")
    try:
        a, b = _in("A", in_a, name), _in("B", in_b, name)
        if a.digests["image"] != b.digests["image"]:
            raise NotComparable("The two audits have different files under this name.")
        found.a, found.b = _reply(a), _reply(b)
        found.answers_apart = answers.distance(answers.Pair(a.facts, b.facts))
        if found.answers_apart:
            found.outcome, found.sentence = "changed", _what_changed(found.a, found.b)
            with suppress(NotComparable):
                found.movement = evidence.largest_movement(*_maps(a, b), signed=False)
        else:
            _compare_maps(found, a, b, images)
    except NotComparable as reason:
        agreed = "The answers agree, but the maps do not settle it. "
        found.sentence = f"{agreed if found.answers_apart == 0 else ''}{reason}"
    return found


def ranked(differences: Iterable[Difference]) -> list[Difference]:
    """Rank what differs by how much evidence moved. The unchanged images come last.

    A changed answer whose maps do not tell that comes first, so that it is not overlooked.
    """

    def rank(each: Difference) -> tuple[int, float, float, str]:
        if each.outcome in ("not_compared", "unchanged"):
            return 1 if each.outcome == "not_compared" else 2, -(each.ratio or 0), 0, each.name
        moved = each.movement.size if each.movement else inf
        return 0, -moved, -(each.answers_apart or 0), each.name

    return sorted(differences, key=rank)


def _compare_maps(found: Difference, a: Result, b: Result, images: int) -> None:
    if not answers.Pair(a.facts, b.facts).same_question():
        raise NotComparable("They explain different classes or objects.")
    maps = _maps(a, b)
    found.ratio, found.p_value = evidence.ratio_and_p_value(*maps)
    if evidence.beyond_chance(found.p_value, images):
        if found.ratio <= 1:
            raise NotComparable(
                "They hint at a movement within their error bars. Raise the budget."
            )
        found.movement = evidence.largest_movement(*maps, signed=True)
        found.outcome, found.sentence = "moved", _what_moved(found.movement, a)
        return
    for audit, result in ("A", a), ("B", b):
        trust = result.facts.result.trust
        if trust is None or trust.verdict not in ("reliable", "weak"):
            raise NotComparable(
                f"In audit {audit}: Its map is too unreliable to rule out a change."
            )
    found.outcome = "unchanged"
    found.sentence = "The answers agree, and no movement stands clear of the error bars."


def _maps(a: Result, b: Result) -> tuple[evidence.Evidence, evidence.Evidence]:
    return _in("A", evidence.Evidence.of, a), _in("B", evidence.Evidence.of, b)


def _in(audit: str, work: Callable[[Argument], Value], argument: Argument) -> Value:
    """Say in any refusal which of the audits it is about."""
    try:
        return work(argument)
    except NotComparable as reason:
        raise NotComparable(f"In audit {audit}: {reason}") from None


def _reply(result: Result) -> Reply:
    facts = result.facts
    explained = titles.subject(facts.result)
    return Reply(explanation=facts.id, answer=answers.in_words(facts), explained=explained)


def _what_changed(a: Reply, b: Reply) -> str:
    if a.answer == b.answer:
        return f"Both found {a.answer}, but not in the same places."
    return f"A answered {a.answer}, and B answered {b.answer}."


def _what_moved(moved: Movement, a: Result) -> str:
    place = frame_of(a.facts.result).place_of_box(moved.box)
    of_a, of_b = _share("A", moved.share_a), _share("B", moved.share_b)
    return f"The answers agree, but a patch {place} holds {of_a} and {of_b}."


def _share(model: str, share: float) -> str:
    against = " (against)" if share <= -0.005 else ""
    return f"{abs(share):.0%} of {model}'s evidence{against}"
