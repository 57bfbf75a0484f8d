"""The evaluation: masking a growing share of a map's top pixels, and watching the model.

The *key size* is the smallest share whose masking changes the prediction. *Deletion* is the area
under the probability as the pixels are masked, and *insertion* the area as they return.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, get_args

import numpy as np

from saliq.arrays import Floats, Pixels
from saliq.methods.interface import Objective, Saliency
from saliq.perturbations.bases import Probe
from saliq.perturbations.ranking import ranks
from saliq.perturbations.references import blur, mean_colour
from saliq.perturbations.spaces import Array
from saliq.perturbations.trials import Trial
from saliq.perturbations.upsampling import upsample
from saliq_schemas.evaluations import AllCurves, Curves, Evaluation, Figures, Masking
from saliq_schemas.tasks import TaskName

KEY_SHARES = np.concatenate([np.geomspace(0.002, 0.1, 16), np.linspace(0.1, 1, 24)[1:]])
AREA_SHARES = np.linspace(0, 1, 33)
CALLS = 2 * (len(get_args(Masking)) * len(KEY_SHARES) + 2 * len(AREA_SHARES))
GREY = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
"""This is ImageNet's mean colour."""
RANDOM_CELLS = 14
NO_KEY_SIZE = "regression", "embedding"
"""Their answer is a quantity, so there is no point at which it changes."""

MASKINGS: dict[Masking, Callable[[Pixels], Pixels]] = {
    "black": np.zeros_like,
    "mean": mean_colour,
    # Other noise than any field that a method has seen.
    "noise": lambda image: np.random.default_rng(1).random(image.shape, np.float32),
    "white": np.ones_like,
    "blur": blur,
}


def evaluate(f: Objective, image: Pixels, saliency: Saliency, task: TaskName) -> Evaluation:
    """Judge the map beside a random one.

    The random map is smooth, as real ones are: scattered pixels would be a different test.
    """
    cells = np.random.default_rng(2).standard_normal((RANDOM_CELLS, RANDOM_CELLS))
    chance = upsample(cells, (image.shape[1], image.shape[2]), smooth=True)
    references = {name: make(image) for name, make in MASKINGS.items()}
    ours, our_curves = _judge(f, image, saliency.map, saliency.signed, references, task)
    random, random_curves = _judge(f, image, chance, chance, references, task)
    curves = AllCurves(
        key_shares=KEY_SHARES.tolist(),
        area_shares=AREA_SHARES.tolist(),
        map=our_curves,
        random=random_curves,
    )
    return Evaluation(map=ours, random=random, curves=curves)


def _judge(
    f: Objective,
    image: Pixels,
    values: Floats,
    signed: Floats,
    references: dict[Masking, Pixels],
    task: TaskName,
) -> tuple[Figures, Curves]:
    references = references | {"distance-100": _pushed(image, signed)}
    rank = ranks(values)
    trials = [sweep(rank, KEY_SHARES, reference, image) for reference in references.values()]
    *masked, deletion, insertion = (s for _, s in f.stream(trials + area_sweeps(rank, image)))
    by_name = dict(zip(references, masked, strict=True))
    sizes = {name: key_size(scores.lead) for name, scores in by_name.items()}
    predicted = f.original.lead[0] >= 0 and task not in NO_KEY_SIZE
    deleted, inserted, classifies = (
        f.reported(deletion),
        f.reported(insertion),
        task == "classification",
    )
    figures = Figures(
        key_size=np.mean([sizes[name] for name in MASKINGS]) if predicted else None,
        key_sizes=sizes if predicted else None,
        deletion=area(deleted),
        insertion=area(inserted),
    )
    changes = {
        name: (s.strength - f.original.strength if classifies else s.f - f.original.f).tolist()
        for name, s in by_name.items()
    }
    curves = Curves(
        log_odds=changes if classifies else None,
        changes=None if classifies else changes,
        deletion=deleted.tolist(),
        insertion=inserted.tolist(),
    )
    return figures, curves


def sweep(rank: Floats, shares: Floats, top: Pixels, rest: Pixels) -> Trial:
    """Return a trial that has, for each share, `top` in the top pixels and `rest` elsewhere."""
    placed = cache(lambda xp: xp.asarray(rank.astype(np.float32)))

    def chosen(share: Array, _: object, xp: Any) -> Array:
        return (placed(xp) < share[:, None, None]).astype(np.float32)

    return Probe.toward(rest, top, enlarge=chosen).trial(shares)


def area_sweeps(rank: Floats, image: Pixels) -> list[Trial]:
    """Return the trials for deletion to grey, and for insertion into a blurred copy."""
    grey = GREY if len(image) == len(GREY) else GREY.mean(axis=0, keepdims=True)
    return [sweep(rank, AREA_SHARES, grey, image), sweep(rank, AREA_SHARES, image, blur(image, 5))]


def key_size(lead: Floats) -> float:
    """Return the first of `KEY_SHARES` at which the target is no longer the answer, or else 1."""
    return float(KEY_SHARES[np.flatnonzero(lead < 0)].min(initial=1))


def area(reported: Floats) -> float:
    """Return the area under a probability or another task's number, over `AREA_SHARES`."""
    return float(np.trapezoid(reported, AREA_SHARES))


def _pushed(image: Pixels, signed: Floats) -> Pixels:
    """Return the paper's distance-100, which moves each pixel 100 levels against its gradient.

    Signed evidence is the gradient times the pixel's departure from the mean colour.
    """
    gradient = np.sign(signed).astype(np.float32) * np.sign(image - mean_colour(image))
    return np.asarray(np.clip(image - np.float32(100 / 255) * gradient, 0, 1))
