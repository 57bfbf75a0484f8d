"""A map as a picture: alone, and over the photograph."""

from functools import cache
from io import BytesIO

import numpy as np
from cmap import Colormap
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from schemas.explanations import MapKind, Region
from workers.methods.interface import Floats

LONGEST_SIDE = 1024
OPACITY = 0.85
COLOURS = {"signed": "crameri:vik", "magnitude": "bids:inferno"}
CAPTIONS = {
    "signed": "Signed saliency: red is evidence for the target, blue against it.",
    "magnitude": "Saliency magnitude: the brighter, the more the score depends on it.",
}


def heatmap(saliency: Floats, kind: MapKind) -> bytes:
    return _png(_paint(_scaled(saliency), kind).convert("RGB"), kind)


def overlay(image: Image.Image, region: Region, saliency: Floats, kind: MapKind) -> bytes:
    """The whole upright image in grey, so that every colour is the map's."""
    grey = image.convert("L")
    grey.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    across, down = grey.width / image.width, grey.height / image.height
    size = max(1, round(region.width * across)), max(1, round(region.height * down))
    values = Image.fromarray(_scaled(saliency)).resize(size, Image.Resampling.BILINEAR)
    colours = _paint(np.asarray(values), kind)
    picture = grey.convert("RGB")
    picture.paste(colours, (round(region.x * across), round(region.y * down)), colours)
    return _png(picture, kind)


def strip(maps: dict[str, Floats], kind: MapKind) -> bytes:
    """Side by side, each under its title."""
    side, gap, top = 224, 8, 24
    picture = Image.new("RGB", (len(maps) * (side + gap) - gap, top + side), "white")
    for place, (title, saliency) in enumerate(maps.items()):
        colours = _paint(_scaled(saliency), kind).convert("RGB").resize((side, side))
        picture.paste(colours, (left := place * (side + gap), top))
        ImageDraw.Draw(picture).text((left, 2), title, "black", font_size=16)
    return _png(picture, kind)


def _scaled(saliency: Floats) -> NDArray[np.float32]:
    """In −1..1, with 0 kept at 0."""
    return (saliency / (np.abs(saliency).max() or 1)).astype(np.float32)


def _paint(values: NDArray[np.float32], kind: MapKind) -> Image.Image:
    position = (values + 1) / 2 if kind == "signed" else values
    indexed = Image.fromarray(np.rint(position * 254).astype(np.uint8))
    indexed.putpalette(_palette(kind), "RGBA")
    return indexed.convert("RGBA")


@cache
def _palette(kind: MapKind) -> bytes:
    """255 colours, the more opaque the farther their value is from 0."""
    colours = Colormap(COLOURS[kind])(np.linspace(0, 1, 255))
    strength = np.abs(np.linspace(-1 if kind == "signed" else 0, 1, 255))
    colours[:, 3] = OPACITY * np.minimum(1, 2 * strength) ** 1.2
    return np.rint(colours * 255).astype(np.uint8).tobytes()


def _png(picture: Image.Image, kind: MapKind) -> bytes:
    text, file = PngInfo(), BytesIO()
    text.add_text("Description", CAPTIONS[kind])
    picture.save(file, "PNG", pnginfo=text, compress_level=1)
    return file.getvalue()
