"""A map as a picture: alone, and over the photograph."""

from base64 import b64encode
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import putchunk

from saliq import imaging
from saliq.arrays import Floats
from saliq.rendering import marks, painting
from saliq.rendering.painting import Size
from saliq.stored_maps import Read
from saliq_schemas.explanations import MapKind, Region
from saliq_schemas.plans import Plan
from saliq_schemas.tasks import Answer

SIDE = 1024
"""A picture of the photograph has at most this many pixels a side."""
SATURATION, BRIGHTNESS = 0.6, 0.9
"""The photograph is muted by these factors, so that the map's colours are the most vivid ones."""
VEIL = 70, 70, 70, 165
"""This colour covers what a crop left out. The dashboard's style sheet repeats all three."""
CAPTIONS = {
    "signed": "Red is evidence for what is explained, and blue is evidence against it.",
    "magnitude": "The brighter a place is, the more the score depends on it.",
    "rank": "A ranking of pixels: the brighter, the sooner to remove. Only the order counts.",
    "mask": "The mask that the search found: the brighter, the more a pixel belongs to it.",
}


def heatmap(saliency: Floats, kind: MapKind, description: str | None = None) -> bytes:
    return png(painting.opaque(saliency, kind), description or CAPTIONS[kind])


def layer(
    saliency: Floats, kind: MapKind, scale: float | None = None, size: Size | None = None
) -> bytes:
    """Return a transparent PNG of the map. By default it has the map's own scale and size."""
    height, width = saliency.shape
    return png(painting.transparent(saliency, kind, scale, size or (width, height)), CAPTIONS[kind])


def reduced(image: Image.Image) -> Image.Image:
    """Return the image at no more than `SIDE` pixels a side, with its full `size` in its `info`."""
    small = image.reduce(max(1, max(image.size) // SIDE))
    small.thumbnail((SIDE, SIDE))
    small.info = {"size": image.info.get("size", image.size)}
    return small


def photograph(read: Read, plan: Plan, name: str = "image") -> Image.Image:
    """Return an explanation's upright `image` or `compare_to`, to be shown."""
    return imaging.decode(read(name), SIDE, range=plan.range)


def second_photograph(read: Read, plan: Plan) -> Image.Image | None:
    """Return the image that an embedding was compared to, if there was one."""
    return reduced(photograph(read, plan, "compare_to")) if plan.compare_to else None


def fitted(size: tuple[float, float], side: int) -> Size:
    """Return the size of the same shape whose longer side is `side`."""
    width, height = (max(1, round(length * side / max(size))) for length in size)
    return width, height


def resized(image: Image.Image, side: int) -> Image.Image:
    """Return the image with this longer side. A tiny one shows its pixels, and not a blur."""
    how = Image.Resampling.NEAREST if max(image.size) < 100 else Image.Resampling.BICUBIC
    return image.resize(fitted(image.size, side), how)


def overlay(
    image: Image.Image,
    region: Region,
    saliency: Floats,
    kind: MapKind,
    scale: float | None = None,
    side: int | None = None,
    answer: Answer | None = None,
    opacity: float = 1,
) -> Image.Image:
    """Draw the map over the whole upright image, which is in RGB, and mark the `answer` on it.

    The picture's longer side is `side`, or else the image's own up to `SIDE`. As the `opacity`
    nears 0, the photograph gets its own colours back.
    """
    image = reduced(image)
    width, height = image.info["size"]
    picture = _muted(resized(image, side) if side else image, min(1, 3 * opacity))
    left, right = _span(region.x, region.width, width, picture.width)
    top, bottom = _span(region.y, region.height, height, picture.height)
    if (right - left, bottom - top) != picture.size:
        picture = _with_crop_marked(picture, (left, top, right, bottom))
    painted = painting.transparent(saliency, kind, scale, (right - left, bottom - top))
    if opacity < 1:
        painted.putalpha(painted.getchannel("A").point(lambda alpha: round(opacity * alpha)))
    picture.paste(painted, (left, top), painted)
    if answer:
        marks.draw(picture, answer, (width, height))
    return picture


def strip(maps: dict[str, Floats], kind: MapKind) -> bytes:
    """Draw the maps side by side, each under its title."""
    side, gap, top = 224, 8, 24
    picture = Image.new("RGB", (len(maps) * (side + gap) - gap, top + side), "white")
    for place, (title, saliency) in enumerate(maps.items()):
        left = place * (side + gap)
        picture.paste(painting.opaque(saliency, kind).resize((side, side)), (left, top))
        ImageDraw.Draw(picture).text((left, 2), title, "black", font_size=16)
    return png(picture, CAPTIONS[kind])


def png(picture: Image.Image, description: str) -> bytes:
    """Return the picture as a PNG. With one filter, libpng takes half of Pillow's time."""
    from imagecodecs import PNG, png_encode  # Only pictures need it.

    # A layer is mostly runs of nothing. In a photograph the search for runs does not pay.
    strategy = PNG.STRATEGY.RLE if picture.mode == "RGBA" else PNG.STRATEGY.HUFFMAN_ONLY
    plain = bytes(
        png_encode(np.asarray(picture), level=1, strategy=strategy, filter=PNG.FILTER.SUB)
    )
    header = 33  # The signature and the first chunk have this many bytes.
    putchunk(text := BytesIO(), b"tEXt", b"Description\0", description.encode("latin-1"))
    return plain[:header] + text.getvalue() + plain[header:]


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


def _muted(image: Image.Image, strength: float) -> Image.Image:
    saturation, brightness = 1 - strength * (1 - SATURATION), 1 - strength * (1 - BRIGHTNESS)
    grey = np.tile([0.213, 0.715, 0.072], (3, 1))  # CSS's `saturate` has the same weights.
    mixed = brightness * (saturation * np.eye(3) + (1 - saturation) * grey)
    return image.convert("RGB", tuple(np.pad(mixed, [(0, 0), (0, 1)]).flat))


def _span(start: float, length: float, whole: int, pixels: int) -> tuple[int, int]:
    """Return where a part of the image's side begins and ends in the picture. It is never empty."""
    first = min(round(start * pixels / whole), pixels - 1)
    return first, max(round((start + length) * pixels / whole), first + 1)


def _with_crop_marked(picture: Image.Image, box: tuple[int, int, int, int]) -> Image.Image:
    """Veil all but the box, and draw a dashed line around it."""
    *grey, opacity = VEIL
    share = opacity / 255
    marked = picture.point([round(v + share * (to - v)) for to in grey for v in range(256)])
    (left, top, right, bottom), line = box, painting.line_width(picture.size)
    if line:
        draw, dash = ImageDraw.Draw(marked), 5 * line
        for x in range(left, right - dash, 2 * dash):
            draw.rectangle((x, top - line, x + dash, bottom + line - 1), "white")
        for y in range(top, bottom - dash, 2 * dash):
            draw.rectangle((left - line, y, right + line - 1, y + dash), "white")
    marked.paste(picture.crop(box), box)
    return marked
