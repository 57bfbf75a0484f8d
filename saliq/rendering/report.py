"""report.html for one explanation. All that it says comes from the signed record and its files."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from saliq import stored_maps
from saliq.arrays import Floats
from saliq.checks import expected_region, trust
from saliq.records import signing
from saliq.rendering import colours, legends, pictures, titles, views
from saliq.rendering.pages import SIDE, TEMPLATES, inline
from saliq.rendering.plain_words import plain_words
from saliq_schemas.evaluations import AllCurves
from saliq_schemas.records import Provenance


class Picture(NamedTuple):
    title: str
    url: str


def render(read: stored_maps.Read) -> bytes:
    record = read("record")
    statement = signing.read(record)
    facts, digests = Provenance(**statement.predicate), statement.digests
    result = facts.result
    second = pictures.second_photograph(read, facts.plan)
    image = pictures.photograph(read, facts.plan)
    kind, saliency = stored_maps.picture_kind(facts), stored_maps.pictured(read, facts)
    scale = colours.scale_of(saliency, kind)

    def over_the_image(values: Floats) -> str:
        return inline(pictures.overlay(image, result.region, values, kind, scale, SIDE, result))

    others = [Picture("The image", inline(pictures.resized(image, SIDE)))]
    if second:
        url = inline(pictures.resized(second, SIDE))
        others.append(Picture("The image that it was compared to", url))
    if result.trust and result.trust.above_error_bars is not None:
        url = over_the_image(views.clear_part(read, facts, saliency))
        others.append(Picture("The map without what could be noise", url))
    if "perturbed.png" in digests:
        others.append(Picture("The model's input under the mask", inline(read("perturbed.png"))))
    explained = titles.EXPLAINED[result.task]
    curves = result.evaluation.curves if result.evaluation else None
    page = TEMPLATES.get_template("explanation.html").render(
        facts=facts,
        result=result,
        words=plain_words(facts, saliency),
        map=over_the_image(saliency),
        pictures=others,
        legend=legends.legend(saliency, kind, facts.plan, result),
        verdict=titles.verdict(result),
        trust=trust.stored_summary(result),
        outside=expected_region.of_record(facts, read),
        kind=kind,
        explained=explained,
        charts=_charts(curves, explained) if curves else [],
        strip=inline(read("sanity.png"), 1400) if result.sanity else None,
        digests=digests,
        key_id=json.loads(record)["signatures"][0]["keyid"],
        options=facts.plan.options.model_dump_json(exclude_none=True),
        spec=facts.spec.model_dump_json(exclude_none=True, exclude={"labels"}),
    )
    return page.encode()


def _charts(curves: AllCurves, quantity: str) -> list[dict[str, Any]]:
    ours, random, shares = curves.map, curves.random, curves.area_shares
    top, change = (
        float(quantity != "value"),
        "change in log-odds" if ours.log_odds else f"change in {quantity}",
    )
    charts = [
        _chart(f"Deletion: {quantity}", shares, ours.deletion, random.deletion, top),
        _chart(f"Insertion: {quantity}", shares, ours.insertion, random.insertion, top),
    ]
    for name in ours.by_masking:
        first, second = ([0, *each.by_masking[name]] for each in (ours, random))
        charts.append(_chart(f"{name}: {change}", [0, *curves.key_shares], first, second))
    return charts


def _chart(
    title: str,
    shares: Sequence[float],
    ours: Sequence[float],
    random: Sequence[float],
    top: float = 0,
) -> dict[str, Any]:
    """Return both curves as points in a box of 100 × 60."""
    low, high = min(0, *ours, *random), max(top, *ours, *random)

    def points(values: Sequence[float]) -> str:
        heights = 60 * (high - np.array(values)) / (high - low or 1)
        return " ".join(f"{100 * x:.1f},{y:.1f}" for x, y in zip(shares, heights, strict=True))

    return {"title": title, "low": low, "high": high, "map": points(ours), "random": points(random)}
