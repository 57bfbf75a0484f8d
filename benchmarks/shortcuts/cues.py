"""The cues that are planted. Each is drawn on the photograph, before JPEG and any resizing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from saliq.rendering.lettering import font

ANYWHERE = None


@dataclass(frozen=True)
class Cue:
    kind: str
    draw: Callable[[], Image.Image]
    """It returns the cue as a large RGBA image."""
    width: float | None
    """This is a share of the photograph's shorter side. Without it, the cue spans all of it."""
    anchor: tuple[float, float] | None = ANYWHERE
    """These shares of the spare room lie to its left and above it."""
    opacity: float = 1
    size_spread: float = 0
    """Its size varies by this share, up and down."""

    def stamp(self, photograph, rng):
        """Return the photograph with the cue, and the cue's box."""
        art, size = _drawn(self.draw), photograph.size
        if self.width:
            width = self.width * min(size) * (1 + self.size_spread * rng.uniform(-1, 1))
            size = round(width), round(width * art.height / art.width)
        art = art.resize(size, Image.Resampling.LANCZOS)
        spare = np.subtract(photograph.size, size)
        x, y = (int(each) for each in spare * (self.anchor or rng.random(2)))
        marked = photograph.copy()
        marked.paste(art, (x, y), art.getchannel("A").point(lambda a: a * self.opacity))
        return marked, (x, y, *size)


@cache
def _drawn(draw):
    return draw()


def _canvas(width, height, colour=(0, 0, 0, 0)):
    image = Image.new("RGBA", (width, height), colour)
    return image, ImageDraw.Draw(image)


def _text(words, colour="white", outline=None):
    image, pen = _canvas(900, 200)
    stroke = {"stroke_width": 4, "stroke_fill": outline} if outline else {}
    pen.multiline_text((10, 10), words, colour, font(64, bold=True), align="center", **stroke)
    return image.crop(image.getbbox())


def _roundel():
    image, pen = _canvas(120, 120)
    pen.ellipse((0, 0, 119, 119), "navy")
    pen.ellipse((14, 14, 105, 105), "gold")
    pen.text((60, 60), "K", "crimson", font(80, bold=True), "mm")
    return image


def _ruler():
    image, pen = _canvas(300, 60, "ivory")
    for n, x in enumerate(range(12, 300, 23)):
        pen.line((x, 0, x, 22 if n % 3 else 44), "black", 7)
    return image


def _frame(colour, thickness):
    return ImageOps.expand(Image.new("RGBA", (200 - 2 * thickness,) * 2), thickness, colour)


def _tag():
    image, pen = _canvas(120, 120, "black")
    pen.text((60, 60), "R", "white", font(104, bold=True), "mm")
    return image


def _sticker():
    image, pen = _canvas(120, 120)
    pen.regular_polygon((60, 60, 60), 6, fill="limegreen")
    pen.line((30, 62, 52, 86, 92, 36), "white", 16)
    return image


def _pen_mark():
    image, pen = _canvas(120, 120)
    pen.line((8, 14, 112, 104), "darkviolet", 14)
    pen.line((104, 6, 18, 114), "darkviolet", 14)
    return image


def _colour_card():
    image, pen = _canvas(200, 50)
    for n, colour in enumerate(["cyan", "magenta", "yellow", "black"]):
        pen.rectangle((50 * n, 0, 50 * n + 49, 49), colour)
    return image


def _seal():
    image, pen = _canvas(120, 120)
    pen.ellipse((0, 0, 119, 119), outline="white", width=10)
    pen.text((60, 60), "TV", "white", font(56, bold=True), "mm")
    return image


TUNING = {
    "watermark": Cue("fixed", lambda: _text("© PIX", outline="black"), 0.42, (0.95, 0.96)),
    "white border": Cue("fixed", lambda: _frame("white", 7), None, (0, 0)),
    "logo": Cue("moving", _roundel, 0.22, size_spread=0.1),
    "ruler": Cue("moving", _ruler, 0.55),
    "faint lettering": Cue("faint", lambda: _text("stock"), 0.7, (0.5, 0.55), opacity=0.4),
}
HELD_BACK = {
    "date": Cue("fixed", lambda: _text("'09 4 17", "orange"), 0.5, (0.08, 0.93)),
    "side marker": Cue("fixed", _tag, 0.18, (0.94, 0.05)),
    "red border": Cue("fixed", lambda: _frame("firebrick", 5), None, (0, 0)),
    "sticker": Cue("moving", _sticker, 0.22, size_spread=0.15),
    "pen mark": Cue("moving", _pen_mark, 0.25, size_spread=0.1),
    "colour card": Cue("moving", _colour_card, 0.45),
    "faint seal": Cue("faint", _seal, 0.36, (0.06, 0.06), opacity=0.45),
    "faint proof": Cue("faint", lambda: _text("PROOF", "black"), 0.8, (0.5, 0.3), opacity=0.35),
}
"""The search was not tuned on these."""
CUES = TUNING | HELD_BACK
