"""A map as a picture: alone, and over the photograph."""

from base64 import b64encode
from functools import cache
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from saliq.arrays import Floats
from saliq_schemas.explanations import MapKind, Region

SIDE = 1024
"""A picture of the photograph has at most this many pixels a side."""
OPACITY = 0.85
RANKS_SHOWN = 0.25, 0.0025
"""A ranking's colours begin and end at these shares of the top pixels."""
CAPTIONS = {
    "signed": "Signed saliency: red is evidence for the target, blue against it.",
    "magnitude": "Saliency magnitude: the brighter, the more the score depends on it.",
    "rank": "A ranking of pixels: the brighter, the sooner to remove. Only the order counts.",
    "mask": "The mask that the search found: the brighter, the more a pixel belongs to it.",
}


def heatmap(saliency: Floats, kind: MapKind) -> bytes:
    return _png(_paint(_scaled(saliency, kind), kind).convert("RGB"), kind)


def layer(saliency: Floats, kind: MapKind, scale: float) -> bytes:
    """Return a PNG of the colours alone. They are the more opaque, the farther from 0."""
    return _png(_paint(_scaled(saliency, kind, scale), kind), kind)


def legend(kind: MapKind) -> list[str]:
    return [f"#{bytes(colour).hex()}" for colour in _colours(kind, 65)]


def legend_ends(kind: MapKind, scale: float) -> tuple[float, float]:
    """Return the values that the first and the last colour stand for."""
    if kind == "rank":
        return RANKS_SHOWN
    return (-scale, scale) if kind == "signed" else (0, scale)


def reduced(image: Image.Image) -> Image.Image:
    """Return the image at no more than `SIDE` pixels a side, with its full `size` in its `info`."""
    small = image.reduce(max(1, max(image.size) // SIDE))
    small.thumbnail((SIDE, SIDE))
    small.info = {"size": image.info.get("size", image.size)}
    return small


def overlay(
    image: Image.Image, region: Region, saliency: Floats, kind: MapKind, scale: float = 0
) -> bytes:
    """Draw the map over the whole upright image, in grey so that every colour is the map's."""
    image = reduced(image)
    (width, height), grey = image.info["size"], image.convert("L")
    across, down = grey.width / width, grey.height / height
    size = max(1, round(region.width * across)), max(1, round(region.height * down))
    values = Image.fromarray(_scaled(saliency, kind, scale)).resize(size, Image.Resampling.BILINEAR)
    colours = _paint(np.asarray(values), kind, OPACITY)
    picture = grey.convert("RGB")
    left, top = min(round(region.x * across), grey.width - 1), round(region.y * down)
    picture.paste(colours, (left, min(top, grey.height - 1)), colours)
    return _png(picture, kind)


def strip(maps: dict[str, Floats], kind: MapKind) -> bytes:
    """Draw the maps side by side, each under its title."""
    side, gap, top = 224, 8, 24
    picture = Image.new("RGB", (len(maps) * (side + gap) - gap, top + side), "white")
    for place, (title, saliency) in enumerate(maps.items()):
        colours = _paint(_scaled(saliency, kind), kind).convert("RGB").resize((side, side))
        left = place * (side + gap)
        picture.paste(colours, (left, top))
        ImageDraw.Draw(picture).text((left, 2), title, "black", font_size=16)
    return _png(picture, kind)


def jpeg(picture: Image.Image, side: int) -> bytes:
    """Return the picture as a JPEG of no more than `side` pixels a side."""
    small = picture.convert("RGB")
    small.thumbnail((side, side))
    small.info.clear()
    file = BytesIO()
    small.save(file, "JPEG", quality=88, subsampling=0)
    return file.getvalue()


def data_url(file: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(file).decode()}"


def _scaled(saliency: Floats, kind: MapKind, scale: float = 0) -> NDArray[np.float32]:
    """Scale the map into −1..1, with 0 kept at 0. A ranking is scaled by its order alone."""
    if kind == "rank":
        _, level, counts = np.unique(-saliency, return_inverse=True, return_counts=True)
        at_least_as_high = counts.cumsum()[level].reshape(saliency.shape) / saliency.size
        first, last = RANKS_SHOWN
        brightness = np.log(at_least_as_high / first) / np.log(last / first)
        return np.asarray(brightness.clip(0, 1), np.float32)
    return (saliency / (scale or np.abs(saliency).max() or 1)).astype(np.float32)


def _paint(values: NDArray[np.float32], kind: MapKind, opacity: float = 1) -> Image.Image:
    position = (values + 1) / 2 if kind == "signed" else values
    indexed = Image.fromarray(np.rint(position.clip(0, 1) * 254).astype(np.uint8))
    indexed.putpalette(_colours(kind, 255, opacity).tobytes(), "RGBA")
    return indexed.convert("RGBA")


@cache
def _colours(kind: MapKind, count: int, opacity: float = 1) -> NDArray[np.uint8]:
    """Return RGBA colours that are the more opaque, the farther their value is from 0."""
    from cmap import Colormap  # It is slow to import, and only pictures need it.

    name = "crameri:vik" if kind == "signed" else "bids:inferno"
    colours = Colormap(name)(np.linspace(0, 1, count))
    strength = np.abs(np.linspace(-1 if kind == "signed" else 0, 1, count))
    colours[:, 3] = opacity * np.minimum(1, 2 * strength) ** 1.2
    return np.rint(colours * 255).astype(np.uint8)


def _png(picture: Image.Image, kind: MapKind) -> bytes:
    text, file = PngInfo(), BytesIO()
    text.add_text("Description", CAPTIONS[kind])
    picture.save(file, "PNG", pnginfo=text, compress_level=1, icc_profile=None)
    return file.getvalue()
