"""figure.png: the overlay between its title and its colour bar, ready for a slide.

Pillow draws it, because importing Matplotlib would add a third of a second to every command.
"""

import numpy as np
from PIL import Image, ImageColor, ImageDraw
from PIL.ImageFont import FreeTypeFont

from saliq import stored_maps
from saliq.arrays import Floats
from saliq.records import signing
from saliq.rendering import legends, lettering, pictures, titles
from saliq_schemas.explanations import MapKind, Prediction, Result
from saliq_schemas.plans import Plan
from saliq_schemas.views import Legend

SIDE, LEAST_WIDTH, MARGIN = 1024, 880, 32
"""These are the overlay's longer side, the room for text and the white edge, in pixels."""
SECOND_SIDE = 512
"""An embedding's second image stands beside the overlay, with this longer side."""
INK, QUIET, BEHIND_THE_BAR = "#1b1b1b", "#555555", "#d4d4d4"
LONGEST_LABEL = 200


def render(read: stored_maps.Read) -> bytes:
    """Return figure.png for a stored explanation."""
    facts = signing.read_facts(read("record"))
    shown, kind = stored_maps.pictured(read, facts), stored_maps.picture_kind(facts)
    figure, _ = draw(read, shown, kind, facts.plan, facts.result)
    return pictures.png(figure, legends.description(kind, facts.result))


def draw(
    read: stored_maps.Read, saliency: Floats, kind: MapKind, plan: Plan, result: Result
) -> tuple[Image.Image, tuple[int, int, int, int]]:
    """Return the figure, and the overlay's left, top, width and height in it."""
    second, image = pictures.second_photograph(read, plan), pictures.photograph(read, plan)
    overlay = pictures.overlay(image, result.region, saliency, kind, side=SIDE, answer=result)
    return compose(overlay, second, legends.legend(saliency, kind, plan, result), result)


def compose(
    overlay: Image.Image, second: Image.Image | None, legend: Legend, result: Result
) -> tuple[Image.Image, tuple[int, int, int, int]]:
    """Put an overlay between its title and its legend, and return what `draw` does."""
    body = _beside(overlay, second) if second else overlay
    width = max(body.width, LEAST_WIDTH)
    heading = _heading(result, width)
    footing = _footing(legend, width)
    left, top = MARGIN + (width - body.width) // 2, MARGIN + heading.height
    height = top + body.height + footing.height + MARGIN
    figure = Image.new("RGB", (width + 2 * MARGIN, height), "white")
    figure.paste(heading, (MARGIN, MARGIN))
    figure.paste(body, (left, top))
    figure.paste(footing, (MARGIN, top + body.height))
    return figure, (left, top, *overlay.size)


def _beside(overlay: Image.Image, second: Image.Image) -> Image.Image:
    """Put the second image to the right of the overlay, with a line that says what it is."""
    second, left = pictures.resized(second, SECOND_SIDE), overlay.width + MARGIN
    words, font = "Compared to this image", lettering.font(24)
    width = left + max(second.width, round(font.getlength(words)))
    both = Image.new("RGB", (width, max(overlay.height, second.height + 40)), "white")
    both.paste(overlay)
    both.paste(second, (left, 0))
    ImageDraw.Draw(both).text((left, second.height + 32), words, QUIET, font, anchor="ls")
    return both


def _heading(result: Result, width: int) -> Image.Image:
    """Give each class a line. A long label is cut short, so that its probability always shows."""
    size, line_height = 34, 48
    classes = [("", result.target.model_copy(update={"label": titles.subject(result)}))]
    classes += [("against ", result.contrast)] if result.contrast else []
    if top := titles.other_top_class(result):
        classes.append(("The model's top class is ", top))
    heading = Image.new("RGB", (width, len(classes) * line_height + 12), "white")
    pen, plain = ImageDraw.Draw(heading), lettering.font(size)
    for row, (before, prediction) in enumerate(classes):
        after = titles.chance(prediction) if row else titles.number(result)
        label, face = _label(prediction, size)
        label = lettering.shortened(label, face, width - plain.getlength(before + after))
        x = 0.0
        for text, font, ink in ((before, plain, QUIET), (label, face, INK), (after, plain, QUIET)):
            pen.text((x, row * line_height + size), text, ink, font, anchor="ls")
            x += font.getlength(text)
    return heading


def _label(prediction: Prediction, size: int) -> tuple[str, FreeTypeFont]:
    """A label that no font here can draw gives way to the class's index, or to its code points."""
    label = " ".join(titles.name(prediction)[:LONGEST_LABEL].split())
    if face := lettering.font_for(label, size):
        return label, face
    escaped = label.encode("ascii", "backslashreplace").decode()
    stand_in = escaped if prediction.index is None else f"class {prediction.index}"
    return stand_in, lettering.font(size, bold=True)


def _footing(legend: Legend, width: int) -> Image.Image:
    large, small = lettering.font(24), lettering.font(20)
    lines = [(line, large, INK) for line in lettering.wrapped(legend.unit, large, width)]
    lines += [(line, small, QUIET) for line in lettering.wrapped(legend.caption, small, width)]
    footing = Image.new("RGB", (width, 88 + 30 * len(lines)), "white")
    pen = ImageDraw.Draw(footing)
    stops = np.array([[ImageColor.getrgb(colour) for colour in legend.colours]], np.uint8)
    bar = Image.fromarray(stops).resize((width, 26), Image.Resampling.BILINEAR)
    footing.paste(BEHIND_THE_BAR, (0, 20, width, 46))
    footing.paste(bar, (0, 20), bar)
    for tick, x, anchor in zip(
        legend.ticks, (0, width / 2, width), ("ls", "ms", "rs"), strict=True
    ):
        pen.text((x, 74), tick, INK, large, anchor=anchor)
    for row, (line, font, ink) in enumerate(lines):
        pen.text((width / 2, 112 + 30 * row), line, ink, font, anchor="ms")
    return footing
