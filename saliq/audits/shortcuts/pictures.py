"""The pictures of a finding: where the cue is, and what editing it does."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from saliq.arrays import Pixels
from saliq.audits.shortcuts.experiments import Outcome
from saliq.audits.shortcuts.suspects import Suspect
from saliq.imaging import encode_png
from saliq.rendering import lettering
from saliq.rendering.pictures import fitted

TILE, GAP, LINE = 168, 8, 22
COLUMNS = 6
INK, BOX = "#1c2024", "#ff0a2d"

Tile = tuple[Image.Image, str]


def sightings(suspect: Suspect) -> bytes:
    """Draw images that show the cue, from the best match to the worst, each with its box."""
    tiles = []
    for number in np.unique(np.linspace(0, len(suspect.shown) - 1, COLUMNS).round().astype(int)):
        image = suspect.shown[number].image
        tile = _tile(image.pixels())
        box = (suspect.corners[number, :, ::-1] * np.subtract(tile.size, 1)).ravel().tolist()
        ImageDraw.Draw(tile).rectangle(box, outline=BOX, width=2)
        tiles.append((tile, image.name.rpartition("/")[2]))
    return _sheet(f"The cue is in {len(suspect.shown)} images, such as these", tiles)


def edits(outcome: Outcome, title: str, done: str) -> bytes:
    """Draw the first images that were tried, unedited and with both edits."""
    tiles = []
    for edit, changed in outcome.examples:
        by_cue, by_control = ("class changes" if each else "class stays" for each in changed)
        tiles += [
            (_tile(edit.original), "Original"),
            (_tile(edit.cue), f"{done}: {by_cue}"),
            (_tile(edit.control), f"Control: {by_control}"),
        ]
    return _sheet(title, tiles)


def _tile(pixels: Pixels) -> Image.Image:
    levels = np.rint(pixels * 255).astype(np.uint8).transpose(1, 2, 0)
    image = Image.fromarray(np.broadcast_to(levels, (*levels.shape[:2], 3)))
    return image.resize(fitted(image.size, TILE))


def _sheet(title: str, tiles: Sequence[Tile]) -> bytes:
    size = GAP + COLUMNS * (TILE + GAP), 2 * (GAP + LINE) + TILE
    sheet, face = Image.new("RGB", size, "white"), lettering.font(13)
    pen = ImageDraw.Draw(sheet)
    pen.text((GAP, GAP), title, INK, lettering.font(14, bold=True))
    for number, (tile, caption) in enumerate(tiles):
        left, top = GAP + number * (TILE + GAP), GAP + LINE
        sheet.paste(tile, (left, top + TILE - tile.height))
        pen.text((left, top + TILE + 4), lettering.shortened(caption, face, TILE), INK, face)
    return encode_png(np.asarray(sheet))
