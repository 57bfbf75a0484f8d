"""Putting a cue to the model: remove it where it is, and paste it where it is not.

Any edit changes some predictions, so each image is also edited with a control patch of the same
shape. Only the images on which the two edits differ say anything about the cue, and McNemar's exact
test counts those.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from scipy.special import bdtrc

from saliq.arrays import Floats, Pixels
from saliq.audits.intervals import wilson_interval
from saliq.audits.shortcuts.images import Explained
from saliq.audits.shortcuts.resampling import Mask, filled, resized
from saliq.audits.shortcuts.suspects import Shown, Suspect
from saliq_schemas.shortcuts import Experiment, Rate

CALLS_EACH = 3
"""An image is scored as it is, with the cue's edit, and with the control's."""
MOST_DONORS = 16
EXAMPLES = 2

Ask = Callable[[Pixels], Floats]
"""It returns a number for each image of a batch, which is positive for the suspect's class."""


@dataclass(frozen=True)
class Edit:
    original: Pixels
    cue: Pixels
    control: Pixels


@dataclass(frozen=True)
class Outcome:
    experiment: Experiment | None
    """There is none if no image could be tried."""
    examples: list[tuple[Edit, tuple[bool, bool]]]
    """These are the first edits, and whether the cue's and the control's changed the prediction."""


def removal(
    suspect: Suspect, hosts: Sequence[Shown], ask: Ask, rng: np.random.Generator
) -> Outcome:
    """Paint over the cue. The control paints over the same shape in another place."""

    def edit(host: Shown) -> Edit:
        pixels = host.image.pixels()
        mask, _ = suspect.layers(host, pixels.shape[1:])
        elsewhere = np.roll(mask, _shift_away(mask, rng), (0, 1)) & ~mask
        return Edit(pixels, filled(pixels, mask), filled(pixels, elsewhere))

    return _run(map(edit, hosts), lambda images: ask(images) <= 0)


def paste(
    suspect: Suspect, hosts: Sequence[Explained], ask: Ask, rng: np.random.Generator
) -> Outcome:
    """Copy the cue from images that show it. The control copies another place of those images."""

    def edit(host: Explained, donor: Shown) -> Edit:
        pixels = host.pixels()
        source = resized(donor.image.pixels(), pixels.shape[1:])
        mask, transparency = suspect.layers(donor, pixels.shape[1:])
        beneath = filled(source, mask)
        with_cue = _pasted(pixels, source, beneath, mask, transparency)
        # The control must not be the cue over again. So it is evenly see-through, which leaves no
        # lettering in it, and a border's control lies across the image, where it frames nothing.
        evenly, shift = transparency[mask].mean(), _shift_away(mask, rng)
        if suspect.is_border:
            patch, mask = beneath, np.roll(mask, shift, (0, 1))
        else:
            patch = np.roll(beneath, shift, (1, 2))
        return Edit(pixels, with_cue, _pasted(pixels, patch, filled(patch, mask), mask, evenly))

    donors = cycle(suspect.shown[:MOST_DONORS])
    return _run(map(edit, hosts, donors), lambda images: ask(images) > 0)


def _pasted(
    host: Pixels, patch: Pixels, beneath: Pixels, mask: Mask, transparency: Pixels
) -> Pixels:
    """Where the patch is see-through, the host takes the place of what was beneath it."""
    return np.where(mask, (patch + transparency * (host - beneath)).clip(0, 1), host)


def _shift_away(mask: Mask, rng: np.random.Generator) -> tuple[int, int]:
    """Return a random shift after which little of the mask lies on itself."""
    shifts = [(int(y), int(x)) for y, x in rng.uniform(0.1, 0.9, (6, 2)) * mask.shape]
    return min(shifts, key=lambda shift: np.count_nonzero(np.roll(mask, shift, (0, 1)) & mask))


def _run(edits: Iterable[Edit], changed: Callable[[Pixels], Mask]) -> Outcome:
    """An image counts only if, unedited, it is on the side that the edit is to take it from."""
    pairs = []
    examples: list[tuple[Edit, tuple[bool, bool]]] = []
    for edit in edits:
        already, by_cue, by_control = changed(np.array([edit.original, edit.cue, edit.control]))
        if not already:
            pairs.append((bool(by_cue), bool(by_control)))
            if len(examples) < EXAMPLES:
                examples.append((edit, pairs[-1]))
    return Outcome(compared(pairs) if pairs else None, examples)


def compared(pairs: list[tuple[bool, bool]]) -> Experiment:
    """Each pair says whether the cue's edit and the control's changed one image's class."""
    only_cue, only_control = pairs.count((True, False)), pairs.count((False, True))
    both = pairs.count((True, True))
    return Experiment(
        cue=rate(only_cue + both, len(pairs)),
        control=rate(only_control + both, len(pairs)),
        p_value=float(bdtrc(only_cue - 1, only_cue + only_control, 0.5)) if only_cue else 1,
    )


def rate(changed: int, tried: int) -> Rate:
    """Return the share, with Wilson's interval."""
    low, high = wilson_interval(changed, tried)
    interval = round(low, 4), round(high, 4)
    return Rate(changed=changed, tried=tried, share=changed / tried, interval=interval)
