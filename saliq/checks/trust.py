"""Comparing a map with its error bars and with a random map, in figures and in words."""

import numpy as np
from numpy.typing import NDArray

from saliq.arrays import Floats
from saliq.methods.interface import Saliency
from saliq_schemas.checks import Trust
from saliq_schemas.evaluations import Evaluation
from saliq_schemas.explanations import Result

EVERY_FIGURE = "It beats a random map on every figure."
NOISE_WORDS = "is sampling noise", "no better than noise"
"""A result says only in its notes that the method took its own map for noise."""


def clear_cells(leg: Floats, standard_error: Floats) -> NDArray[np.bool_]:
    """Say for each cell whether its 95% interval leaves out zero."""
    return np.asarray(np.abs(leg) > 1.96 * standard_error)


def trust(saliency: Saliency, evaluation: Evaluation | None) -> Trust:
    """Say how the map stands against its error bars, and against a random map."""
    above = beats = None
    if "standard_error" in saliency.arrays:
        weight = np.abs(saliency.arrays["leg"])
        clear = clear_cells(weight, saliency.arrays["standard_error"])
        above = float(weight[clear].sum() / (weight.sum() or 1))
        noise = (
            f"{above:.0%} of the map's weight, in {clear.mean():.0%} of its cells, "
            "stands above its 95% error bars."
        )
    else:
        noise = "This method has no error bars."
    if evaluation:
        beats = all(wins(evaluation).values())
    summary = f"{noise} {comparison(evaluation)}"
    return Trust(summary=summary, above_error_bars=above, beats_random=beats)


def called_noise(result: Result) -> bool:
    return any(words in note for note in result.notes for words in NOISE_WORDS)


def stored_summary(result: Result) -> str:
    """Return a stored result's summary, with its comparison worked out again.

    Some stored records claim every figure, though the map lost under one of the maskings.
    """
    summary = result.trust.summary if result.trust else ""
    if result.evaluation:
        return summary.replace(EVERY_FIGURE, comparison(result.evaluation))
    return summary


def wins(evaluation: Evaluation) -> dict[str, bool]:
    """Say for each main figure whether the map beats the random one. A tie is no win."""
    ours, random = evaluation.map, evaluation.random
    won = {
        "deletion": ours.deletion < random.deletion,
        "insertion": ours.insertion > random.insertion,
    }
    if ours.key_size is not None and random.key_size is not None:
        won["key size"] = ours.key_size < random.key_size
    return won


def comparison(evaluation: Evaluation | None) -> str:
    if evaluation is None:
        return "It was not compared with a random map."
    ours, random = evaluation.map.key_sizes or {}, evaluation.random.key_sizes or {}
    maskings = [name for name in ours if name in random and ours[name] >= random[name]]
    under = f"the key size under {' or '.join(maskings)} masking"
    if lost := " or ".join(name for name, won in wins(evaluation).items() if not won):
        also = f", nor on {under}" if maskings else ""
        return f"It does not beat a random map on {lost}{also}."
    if maskings:
        return (
            f"It beats a random map on deletion, insertion and mean key size, but not on {under}."
        )
    return EVERY_FIGURE
