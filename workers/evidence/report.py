"""report.html for one explanation. All that it says comes from the signed record and its files."""

import json
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any

import numpy as np

from schemas.evaluations import AllCurves
from schemas.records import Provenance
from workers import images, pictures
from workers.evidence import signing
from workers.evidence.pages import TEMPLATES, inline
from workers.evidence.trust import clear_cells
from workers.methods.upsampling import upsample


def render(read: Callable[[str], bytes]) -> bytes:
    """`read` gives the explanation's `record`, its `image` and its other files."""
    statement = signing.read(record := read("record"))
    facts, digests = Provenance(**statement.predicate), statement.digests
    result, image = facts.result, images.decode(read("image"))
    figures = {
        "The image": inline(image),
        pictures.CAPTIONS[result.picture_kind]: inline(read("overlay.png")),
    }
    arrays = np.load(BytesIO(read("arrays.npz")))
    if "standard_error" in arrays:
        clear = clear_cells(arrays["leg"], arrays["standard_error"]).any(axis=0).astype(float)
        shown = (
            arrays["signed"]
            if result.picture_kind == "signed"
            else np.load(BytesIO(read("map.npy")))
        )
        shown = shown * upsample(clear, shown.shape, smooth=False)
        certain = pictures.overlay(image, result.region, shown, result.picture_kind)
        figures["Only the cells above their error bars"] = inline(certain)
    if "perturbed.png" in digests:
        figures["The model's input under the mask"] = inline(read("perturbed.png"))
    curves = result.evaluation and result.evaluation.curves
    page = TEMPLATES.get_template("explanation.html").render(
        facts=facts,
        result=result,
        figures=figures,
        charts=_charts(curves) if curves else [],
        strip=inline(read("sanity.png"), 1400) if result.sanity else None,
        digests=digests,
        key_id=json.loads(record)["signatures"][0]["keyid"],
        options=facts.plan.options.model_dump_json(exclude_none=True),
        spec=facts.spec.model_dump_json(exclude_none=True, exclude={"labels"}),
    )
    return page.encode()


def _charts(curves: AllCurves) -> list[dict[str, Any]]:
    ours, random, shares = curves.map, curves.random, curves.area_shares
    charts = [
        _chart("Deletion: probability", shares, ours.deletion, random.deletion, top=1),
        _chart("Insertion: probability", shares, ours.insertion, random.insertion, top=1),
    ]
    for name in ours.log_odds:
        first, second = ([0, *each.log_odds[name]] for each in (ours, random))
        charts.append(_chart(f"{name}: log-odds", [0, *curves.key_shares], first, second))
    return charts


def _chart(
    title: str,
    shares: Sequence[float],
    ours: Sequence[float],
    random: Sequence[float],
    top: float = 0,
) -> dict[str, Any]:
    """Points in a box of 100 × 60."""
    low, high = min(0, *ours, *random), max(top, *ours, *random)

    def points(values: Sequence[float]) -> str:
        heights = 60 * (high - np.array(values)) / (high - low or 1)
        return " ".join(f"{100 * x:.1f},{y:.1f}" for x, y in zip(shares, heights, strict=True))

    return {"title": title, "low": low, "high": high, "map": points(ours), "random": points(random)}
