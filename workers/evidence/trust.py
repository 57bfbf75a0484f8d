"""How far to trust a map, in plain words."""

import numpy as np
from numpy.typing import NDArray

from schemas.checks import Trust
from schemas.evaluations import Evaluation
from workers.methods.interface import Floats, Saliency


def clear_cells(leg: Floats, standard_error: Floats) -> NDArray[np.bool_]:
    """Those whose 95% interval leaves out zero."""
    return np.asarray(np.abs(leg) > 1.96 * standard_error)


def trust(saliency: Saliency, evaluation: Evaluation | None) -> Trust:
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
        ours, random = evaluation.map, evaluation.random
        wins = {
            "deletion": ours.deletion < random.deletion,
            "insertion": ours.insertion > random.insertion,
        }
        if ours.key_size is not None and random.key_size is not None:
            wins["key size"] = ours.key_size < random.key_size
        beats, lost = all(wins.values()), " or ".join(name for name in wins if not wins[name])
        chance = (
            f"It does not beat a random map on {lost}."
            if lost
            else "It beats a random map on every figure."
        )
    else:
        chance = "It was not compared with a random map."
    return Trust(summary=f"{noise} {chance}", above_error_bars=above, beats_random=beats)
