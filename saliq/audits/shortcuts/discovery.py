"""Finding the cues in one class's images, with no model call."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from saliq.audits.shortcuts.cues import FEWEST_IMAGES, Grown, grow
from saliq.audits.shortcuts.images import Explained
from saliq.audits.shortcuts.matching import SAME_SIZE, Matcher, Matches
from saliq.audits.shortcuts.resampling import Mask
from saliq.audits.shortcuts.seeds import peak_of, seeds
from saliq.audits.shortcuts.suspects import Shown, Suspect
from saliq.audits.shortcuts.textures import Pattern, Textures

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
    """Half of a sample has the sharpest maps, so that a rare cue in a large class has a chance."""
    sharpest = sorted(images, key=lambda image: -peak_of(image)[0])[: SAMPLE // 2]
    taken = {image.name for image in sharpest}
    ordered = sharpest + [image for image in images if image.name not in taken]
    return ordered[:SAMPLE], ordered[SAMPLE:]


def _cues(own: Textures, others: Textures, working: Callable[[], object]) -> Iterator[Grown]:
    """Grow the most promising seeds, but not those on a cue that has been found."""
    matched = []
    for seed in seeds(own, others):
        working()
        matched.append((seed, Matcher(seed.pattern, others, SAME_SIZE)(own)))
    matched.sort(key=lambda pair: -_promise(pair[1]))
    attempts, taken = 0, np.zeros(own.textures[:, 0].shape, bool)
    for seed, matches in matched:
        if _lies_on(seed.pattern, taken[seed.number]):
            continue
        if (attempts := attempts + 1) > MOST_GROWN or _promise(matches) < LEAST_PROMISE:
            return
        working()
        if grown := grow(seed.pattern, matches, own, others):
            members, mask = grown.shown_in(grown.matches), grown.cue.mask.astype(np.float32)
            places = np.array([grown.matches.placements[n].placed(mask) > 0.5 for n in members])
            is_new = taken[members][places].mean() < 0.3
            taken[members] |= places
            if is_new:
                yield grown


def _promise(matches: Matches) -> float:
    """The best match is left out, because it is the patch's own image."""
    return float(np.sort(matches.clarity)[-FEWEST_IMAGES:-1].mean())


def _lies_on(pattern: Pattern, taken: Mask) -> bool:
    return bool(taken[pattern.texture.any(axis=0)].mean() > 0.1)


def _shown(grown: Grown, among: Textures, matches: Matches) -> list[Shown]:
    return [Shown(among.images[n], matches.placements[n]) for n in grown.shown_in(matches)]
