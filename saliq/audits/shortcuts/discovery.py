"""Finding the cues in one class's images, with no model call."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from saliq.audits.shortcuts.cues import FEWEST_IMAGES, Grown, grow
from saliq.audits.shortcuts.images import Explained
from saliq.audits.shortcuts.matching import SAME_SIZE, Matcher, Matches
from saliq.audits.shortcuts.resampling import Mask
from saliq.audits.shortcuts.seeds import Seed, peak_of, seeds
from saliq.audits.shortcuts.suspects import Shown, Suspect
from saliq.audits.shortcuts.textures import Textures

SAMPLE = 96
"""A cue has to show in this many of a class's images. The rest are then searched for it."""
MOST_GROWN = 5
LEAST_PROMISE = 3
"""A patch is grown only if a few other images fit it by this many standard deviations."""


def suspects_in(
    images: Sequence[Explained], others: Textures, working: Callable[[], object]
) -> list[Suspect]:
    """Return the cues of a class, whose images are in random order. `working` is called often."""
    side = others.textures.shape[-1]
    sample, rest = _sampled(images)
    own = Textures.load(sample, side)
    found = [(grown, _shown(grown, own, grown.matches)) for grown in _cues(own, others, working)]
    for start in range(0, len(rest) if found else 0, SAMPLE):
        working()
        more = Textures.load(rest[start : start + SAMPLE], side)
        for grown, shown in found:
            shown += _shown(grown, more, grown.matcher(more))
    return [Suspect(grown.cue, shown) for grown, shown in found]


def _sampled(images: Sequence[Explained]) -> tuple[list[Explained], list[Explained]]:
    """Half of a sample has the sharpest maps, so that a rare cue in a large class has a chance.

    Copies of one file have the same map, and must not fill that half.
    """
    distinct = {image.map.tobytes(): image for image in images}.values()
    sharpest = sorted(distinct, key=lambda image: -peak_of(image)[0])[: SAMPLE // 2]
    taken = {image.name for image in sharpest}
    ordered = sharpest + [image for image in images if image.name not in taken]
    return ordered[:SAMPLE], ordered[SAMPLE:]


def _cues(own: Textures, others: Textures, working: Callable[[], object]) -> Iterator[Grown]:
    """Grow the most promising seeds. Each cue is erased once found, so that it hides no other."""
    waiting = _promising(own, others, working)
    erased = np.zeros(own.textures[:, 0].shape, bool)
    for _ in range(MOST_GROWN):
        waiting = [pair for pair in waiting if not _is_erased(pair[0], erased)]
        if not waiting:
            return
        working()
        seed, matches = waiting.pop(0)
        if not (grown := grow(seed.pattern, matches, own, others)):
            continue
        # An object that is the same in every image grows together with a watermark beside it.
        middle = grown.cue.middle()
        is_object = Suspect(middle, _shown(grown, own, grown.matches)).is_centred_object
        if is_object:
            grown = replace(grown, cue=middle)
        yield grown
        spread = ndimage.binary_dilation(grown.cue.mask, iterations=2).astype(np.float32)
        for number in grown.shown_in(grown.matches):
            erased[number] |= grown.matches.placements[number].placed(spread) > 0.5
        own = own.without(erased)
        if is_object:  # It has drawn most of the seeds to itself.
            waiting = _promising(own, others, working)


def _promising(
    own: Textures, others: Textures, working: Callable[[], object]
) -> list[tuple[Seed, Matches]]:
    """Return the seeds that a few images fit, with their matches. The best comes first."""
    found = []
    for seed in seeds(own, others):
        working()
        matches = Matcher(seed.pattern, others, SAME_SIZE)(own)
        if _promise(matches) >= LEAST_PROMISE:
            found.append((seed, matches))
    return sorted(found, key=lambda pair: -_promise(pair[1]))


def _promise(matches: Matches) -> float:
    """The best match is left out, because it is the patch's own image."""
    return float(np.sort(matches.clarity)[-FEWEST_IMAGES:-1].mean())


def _is_erased(seed: Seed, erased: Mask) -> bool:
    return bool(erased[seed.number][seed.pattern.texture.any(axis=0)].mean() > 0.25)


def _shown(grown: Grown, among: Textures, matches: Matches) -> list[Shown]:
    return [Shown(among.images[n], matches.placements[n]) for n in grown.shown_in(matches)]
