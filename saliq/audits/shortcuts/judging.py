"""Testing one suspect, and what the tests have to show for it to count as a shortcut."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from saliq.audits.shortcuts import experiments
from saliq.audits.shortcuts.experiments import CALLS_EACH, Ask, Outcome
from saliq.audits.shortcuts.images import Explained
from saliq.audits.shortcuts.suspects import Suspect
from saliq_schemas.shortcuts import Experiment

MOST_REMOVED, MOST_PASTED = 48, 96
FALSE_ALARMS = 0.01
"""This is the chance of any false alarm by luck alone, over all the tests of one search."""
LEAST_EFFECT = 0.15
"""The cue has to change this much larger a share of the predictions than the control does."""
FEWEST_TO_CLEAR = 20
"""A cue is cleared only by an experiment on this many images."""
FEWEST_CALLS = 12 * CALLS_EACH
"""With fewer calls than this, hardly any result could be told from luck."""

Verdict = Literal["confirmed", "cleared", "undecided"]


def put_to_the_model(
    suspect: Suspect, others: Sequence[Explained], ask: Ask, calls: int, rng: np.random.Generator
) -> tuple[Outcome, Outcome]:
    """Return the removal's outcome and the paste's. `others` are in random order."""
    images = calls // CALLS_EACH
    removed = min(len(suspect.shown), MOST_REMOVED, max(images // 3, images - len(others)))
    shown = [suspect.shown[n] for n in rng.permutation(len(suspect.shown))[:removed]]
    hosts = others[: min(MOST_PASTED, images - removed)]
    removal = experiments.removal(suspect, shown, ask, rng)
    return removal, experiments.paste(suspect, hosts, ask, rng)


def verdict(made: Sequence[Experiment], suspects: int) -> Verdict:
    """Either experiment can confirm a cue. Bonferroni's correction covers both, of all suspects."""
    level = FALSE_ALARMS / (2 * suspects)
    if any(each.p_value <= level and _effect(each) >= LEAST_EFFECT for each in made):
        return "confirmed"
    enough = any(each.cue.tried >= FEWEST_TO_CLEAR for each in made)
    return "cleared" if enough and all(_effect(each) < 0.5 for each in made) else "undecided"


def _effect(experiment: Experiment) -> float:
    return experiment.cue.share - experiment.control.share
