"""Other views of a finished explanation, from its stored arrays alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from saliq import imaging
from saliq.arrays import Floats
from saliq.checks.trust import clear_cells
from saliq.imaging import framing
from saliq.methods.leg import mask_basis, pixel_basis
from saliq.methods.leg.total_variation import solve_path
from saliq.perturbations.upsampling import upsample
from saliq.records import signing
from saliq.rendering import colours, figure, legends, pictures
from saliq.rendering.plain_words import plain_words
from saliq.stored_maps import Read, picture_kind, pictured
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.plain_words import PlainWords
from saliq_schemas.plans import LegOptions
from saliq_schemas.records import Provenance
from saliq_schemas.views import Adjustment, Legend, PictureAdjustment, View

LAYER_SIDE = 720
"""A layer is finer than the map, so that its outlines are thin on a screen."""


@dataclass(frozen=True)
class _Shown:
    """The map as it was asked for. The layer and the pictures are all drawn from this."""

    facts: Provenance
    values: Floats
    scale: float
    legend: Legend
    adjusted: str | None


def view(read: Read, wanted: Adjustment) -> View:
    """Return the map as a transparent layer, with its legend and what it says in plain words."""
    shown = _shown(read, wanted)
    region = shown.facts.result.region
    size = pictures.fitted((region.width, region.height), LAYER_SIDE)
    layer = pictures.layer(shown.values, shown.legend.kind, shown.scale, size)
    return View(
        **shown.legend.model_dump(),
        layer=pictures.data_url(layer, "png"),
        adjusted=shown.adjusted,
        words=_words(shown),
    )


def overlay_png(read: Read, wanted: PictureAdjustment) -> bytes:
    """Return the view over the photograph. The PNG's description says what was adjusted."""
    shown = _shown(read, wanted)
    return pictures.png(_overlay(read, shown, wanted.opacity), _description(shown))


def figure_png(read: Read, wanted: PictureAdjustment) -> bytes:
    """Return the view between its title and its colour bar. The caption says what was adjusted."""
    shown = _shown(read, wanted)
    overlay = _overlay(read, shown, wanted.opacity, figure.SIDE)
    caption = " ".join(filter(None, [shown.legend.caption, shown.adjusted]))
    legend = shown.legend.model_copy(update={"caption": caption})
    second = pictures.second_photograph(read, shown.facts.plan)
    picture, _ = figure.compose(overlay, second, legend, shown.facts.result)
    return pictures.png(picture, _description(shown))


def _shown(read: Read, wanted: Adjustment) -> _Shown:
    facts = signing.read_facts(read("record"))
    kind, penalty = picture_kind(facts), wanted.penalty
    whole = pictured(read, facts) if penalty is None else _smoothed(read, facts, penalty)
    return _Shown(
        facts,
        values=clear_part(read, facts, whole) if wanted.clear_only else whole,
        scale=colours.scale_of(whole, kind),
        legend=legends.legend(whole, kind, facts.plan, facts.result),
        adjusted=_adjusted(wanted),
    )


def _adjusted(wanted: Adjustment) -> str | None:
    changes = []
    if wanted.penalty is not None:
        changes.append(f"it is smoothed with a penalty of {wanted.penalty:g}")
    if wanted.clear_only:
        changes.append("the cells within their error bars are hidden")
    return f"This is not the signed map: {', and '.join(changes)}." if changes else None


def _words(shown: _Shown) -> PlainWords:
    """The verdict was reached on the signed map, so an adjusted view does not inherit it."""
    facts = shown.facts
    if shown.adjusted:
        facts = facts.model_copy(update={"result": facts.result.model_copy(update={"trust": None})})
    return plain_words(facts, shown.values)


def _overlay(read: Read, shown: _Shown, opacity: float, side: int | None = None) -> Image.Image:
    image, result = pictures.photograph(read, shown.facts.plan), shown.facts.result
    return pictures.overlay(
        image, result.region, shown.values, shown.legend.kind, shown.scale, side, result, opacity
    )


def _description(shown: _Shown) -> str:
    description = legends.description(shown.legend.kind, shown.facts.result)
    return " ".join(filter(None, [description, shown.adjusted]))


def _smoothed(read: Read, facts: Provenance, penalty: float) -> Floats:
    """Return the pictured map, with LEG-TV solved again for this penalty."""
    arrays, size = _leg_arrays(read, facts), framing.view_of(facts.result.region, facts.spec)
    gradient = np.stack([solve_path(channel, [penalty])[0] for channel in arrays["leg"]])
    if facts.plan.options_as(LegOptions).basis == "mask":
        return mask_basis.saliency_map(gradient[0], arrays.get("cells"), size)
    pixels = np.zeros((1, *size), np.float32)
    if picture_kind(facts) != "signed":
        return pixel_basis.maps(gradient, pixels)[0]
    whole = max(facts.result.image_size or (0,))
    image = imaging.decode(read("image"), whole, range=facts.plan.range)
    return pixel_basis.maps(gradient, framing.fit(image, facts.spec)[0])[1]


def clear_part(read: Read, facts: Provenance, saliency: Floats) -> Floats:
    """Return the map without the cells that lie within their 95% error bars."""
    arrays = _leg_arrays(read, facts)
    clear = clear_cells(arrays["leg"], arrays["standard_error"]).any(axis=0).astype(float)
    if "cells" in arrays:
        clear = clear.take(arrays["cells"])
    # Once cells are hidden, a plateau can no longer be recognised.
    painted = colours.without_plateau(saliency, colours.scale_of(saliency, picture_kind(facts)))
    return np.asarray(painted * upsample(clear, (painted.shape[0], painted.shape[1]), smooth=False))


def _leg_arrays(read: Read, facts: Provenance) -> Mapping[str, NDArray[Any]]:
    arrays: Mapping[str, NDArray[Any]] = np.load(BytesIO(read("arrays.npz")))
    if "leg" not in arrays:
        raise SaliqError(
            Cause.INVALID_REQUEST, f"{facts.plan.method} has neither a penalty nor error bars."
        )
    return arrays
