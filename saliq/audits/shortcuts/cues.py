"""Growing a patch of one image into a cue: a pattern that many images share.

Each round aligns the images that match the pattern, and makes what they agree on the new pattern.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from saliq.arrays import Pixels
from saliq.audits.shortcuts.matching import ANY_SIZE, CLEAR, SAME_SIZE, Matcher, Matches
from saliq.audits.shortcuts.resampling import Mask, Placement, filled
from saliq.audits.shortcuts.textures import Pattern, Textures, blurred

FEWEST_IMAGES = 5
MOST_ALIGNED = 32
ROUNDS = SAME_SIZE, SAME_SIZE, ANY_SIZE, ANY_SIZE
"""The search at many sizes is slow, so only a pattern that has proved common gets it."""
LARGEST_AREA = 0.55
"""Images that agree on more than this share of their area show one scene, and not one cue."""
WEAKEST_MATCH = 0.55
"""A match with less than this share of the best ones' score is something else, such as an edge."""
FEWEST_SCENES = 4
FIXED_CAMERA = 0.25
"""If the other classes' mean texture has this much energy, all images show one scene."""
OPAQUE_AGREEMENT = 0.4
"""An opaque cue is the same in every image. An eye or a wheel is only similar, and agrees less."""
FAINT_CLARITY = 7
"""A see-through cue need not agree as well, but has to fit far better than lines and curves do."""


@dataclass(frozen=True)
class Cue:
    """Its arrays are in the pattern's square."""

    edges: Mask
    """These are the edges that all the images share."""
    mask: Mask
    """It covers the edges, a small margin, and the plain areas between them."""
    transparency: Pixels
    """It is 0 where the cue hides what lies under it, and 1 where that shows as it was."""

    @property
    def is_opaque(self) -> bool:
        return bool(np.quantile(self.transparency[self.mask], 0.2) < 0.25)

    def middle(self) -> "Cue":
        """Return it without the parts that lie wholly outside the middle half of the square."""
        parts, _ = ndimage.label(self.edges, np.ones((3, 3)))
        quarter = len(parts) // 4
        edges = self.edges & np.isin(parts, parts[quarter:-quarter, quarter:-quarter])
        return replace(self, edges=edges, mask=_solid(edges)) if edges.any() else self


@dataclass(frozen=True)
class Grown:
    cue: Cue
    matcher: Matcher
    matches: Matches
    """These are for the images that it was grown in."""

    def shown_in(self, matches: Matches) -> NDArray[np.intp]:
        return _members(matches, self.matches)


def grow(pattern: Pattern, matches: Matches, own: Textures, others: Textures) -> Grown | None:
    """Return the cue that the pattern is a part of, if it is a part of one."""
    best = np.argsort(-matches.clarity, kind="stable")[:FEWEST_IMAGES]
    members = np.union1d(best, _members(matches, matches)[:MOST_ALIGNED])
    backdrop = others.textures.mean(axis=0)  # A fixed camera gives all classes one background.
    for sizes in ROUNDS:
        placements = [matches.placements[n] for n in members]
        aligned = np.array([matches.placements[n].aligned(own.textures[n]) for n in members])
        common = np.array([placement.aligned(backdrop) for placement in placements])
        agreement = _agreement(aligned)
        lines = _agreed(np.minimum(agreement, _agreement(aligned - common)), len(aligned))
        if not 0 < lines.mean() < 1.5 * LARGEST_AREA:
            return None
        pattern = Pattern(aligned.mean(axis=0) * lines, pattern.squeeze)
        unearned = np.zeros(len(own.images))
        unearned[members] = np.sum(aligned[..., lines] ** 2, axis=(1, 2)) / len(members)
        matcher = Matcher(pattern, others, sizes)
        matches = matcher(own, unearned / np.linalg.norm(pattern.texture))
        members = _members(matches, matches)[:MOST_ALIGNED]
        if len(members) < FEWEST_IMAGES:
            return None
    squares = np.array([_seen_from(matches.placements[n], own.squares[n]) for n in members])
    edges = _edges(squares, lines)
    mask = _solid(edges)
    if not 0 < mask.mean() < LARGEST_AREA:
        return None
    cue = Cue(edges, mask, _transparency(squares, mask))
    if cue.is_opaque:
        recurs = agreement[lines].mean() >= OPAQUE_AGREEMENT
    else:
        recurs = np.median(matches.clarity[members]) >= FAINT_CLARITY
    is_one_scene = np.mean(np.sum(backdrop**2, axis=0)) > FIXED_CAMERA
    if recurs and (is_one_scene or _scenes(squares, mask) >= FEWEST_SCENES):
        return Grown(cue, matcher, matches)
    return None


def _members(matches: Matches, known: Matches) -> NDArray[np.intp]:
    """Return the images that show a pattern, the best first. `known` tells how well it can fit."""
    least = WEAKEST_MATCH * np.sort(known.scores)[-FEWEST_IMAGES:].mean()
    shows = (matches.clarity > CLEAR) & (matches.scores > least)
    order = np.argsort(-matches.scores, kind="stable")
    return np.asarray(order[shows[order]])


def _agreement(aligned: Pixels) -> Pixels:
    """Return the mean product of two different images' textures, around each pixel."""
    count = len(aligned)
    products = np.sum(aligned.sum(axis=0) ** 2 - np.sum(aligned**2, axis=0), axis=0)
    return blurred(products / (count * (count - 1)), 1.5)


def _agreed(agreement: Pixels, images: int) -> Mask:
    """Return where the images agree beyond chance, without stray specks."""
    chance = 1.2 / images
    agreed = agreement > max(0.3 * agreement.max(), chance)
    parts, count = ndimage.label(ndimage.binary_dilation(agreed, iterations=2))
    weights = np.bincount(parts[agreed], agreement[agreed], count + 1)
    return np.asarray(agreed & (weights > 0.2 * weights.max())[parts])


def _edges(squares: Pixels, lines: Mask) -> Mask:
    """Return the edges that the images share on the lines. Texture spreads a little beyond them."""
    gradients = np.concatenate(np.gradient(squares, axis=(2, 3)), axis=1)
    shared = np.sum(gradients.mean(axis=0) ** 2, axis=0)
    chance = np.median(gradients.var(axis=0).sum(axis=0)) / len(squares)
    least = max(0.12 * np.quantile(shared[lines], 0.95), 4 * chance)
    return np.asarray(lines & (shared >= least))


def _solid(lines: Mask) -> Mask:
    """Return the lines with the plain areas that they cut off from the rest of the image."""
    outline = ndimage.binary_dilation(lines)
    parts, _ = ndimage.label(~ndimage.binary_dilation(outline, iterations=2))
    rest = parts == np.bincount(parts[parts > 0], minlength=1).argmax()
    solid = ~ndimage.binary_dilation(rest, iterations=2)
    return np.asarray(solid if solid.mean() < LARGEST_AREA else outline)


def _seen_from(placement: Placement, square: Pixels) -> Pixels:
    """Return the aligned image, with its colours carried on beyond its edges."""
    beyond = placement.aligned(np.ones_like(square[0])) < 0.99
    return filled(placement.aligned(square), beyond)


def _transparency(squares: Pixels, mask: Mask) -> Pixels:
    """Return the slope of each pixel on the colour that its surroundings suggest for it."""
    beneath = np.array([filled(square, mask) for square in squares])
    beneath -= beneath.mean(axis=0)
    slope = np.mean(squares * beneath, axis=(0, 1)) / (np.mean(beneath**2, axis=(0, 1)) + 1e-4)
    return np.asarray(slope.clip(0, 1))


def _scenes(squares: Pixels, mask: Mask) -> int:
    """Count the cue's different surroundings. Near copies of one photograph share everything."""
    reach = ndimage.distance_transform_edt(~mask)
    around = squares[..., (reach > 0) & (reach < len(mask) / 6)]
    around = (around - around.mean(axis=2, keepdims=True)).reshape(len(squares), -1)
    around /= np.linalg.norm(around, axis=1, keepdims=True) + 1e-6
    repeats = np.tril(around @ around.T > 0.85, -1).any(axis=1)
    return int(np.sum(~repeats))
