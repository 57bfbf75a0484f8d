"""Telling transparency from another band that is tagged as alpha, and putting a background in."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from saliq.imaging.samples import Array
from saliq_schemas.errors import Cause, SaliqError

CLEAR, OPAQUE = 5, 250
"""Levels of alpha between these two are partly transparent."""
MOST_PARTIAL = 0.75
"""Soft edges and shadows cover less than this share of a picture, unless its whole rim fades."""
FADED = 64
"""The rim of a vignette has less alpha than this, on average."""
MOST_TEXTURED = 0.05
"""Of the pixels that show, a cut-out has less than this share at peaks and dips of its alpha."""


def require_genuine(image: Image.Image) -> None:
    """Refuse an alpha band that does not behave like transparency."""
    if image.mode not in ("RGBA", "LA"):
        return
    doubt = _doubt(image)
    if doubt and not _one_colour(image):
        band = "fourth" if image.mode == "RGBA" else "second"
        raise SaliqError(
            Cause.INVALID_IMAGE,
            f"The image's {band} band is tagged as alpha, but {doubt}. What is it? If it is other "
            "data, such as infrared, save the image without it. If it is transparency, save the "
            "image flattened onto the background that the model should see.",
        )


def flatten(image: Image.Image, background: str) -> tuple[Image.Image, list[str]]:
    """Return the image over the background, and a note if that changed it."""
    layer = image.convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, background), layer)
    share = 1 - layer.getchannel("A").histogram()[255] / (image.width * image.height)
    if not share:
        return flat, []
    amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
    return flat, [
        f"The image has transparency in {amount} of its pixels, where {background} shows."
    ]


def _doubt(image: Image.Image) -> str | None:
    """Return the reason why the alpha band is probably not transparency, if there is one."""
    band = image.getchannel("A")
    counts = np.array(band.histogram())
    if counts[0] == counts.sum():
        return "it hides the whole picture"
    if not counts[OPAQUE:].any():
        return "no pixel is opaque"
    partial = counts[CLEAR + 1 : OPAQUE].sum() / counts.sum()
    if not partial:
        return None
    alpha = np.asarray(band)
    rim = np.concatenate([alpha[0], alpha[-1], alpha[:, 0], alpha[:, -1]])
    if (partial > MOST_PARTIAL and rim.mean() > FADED) or _textured(alpha) > MOST_TEXTURED:
        return "it varies like a picture"
    return None


def _one_colour(image: Image.Image) -> bool:
    """A drawing on a clear canvas has one ink, and its whole picture is in the alpha band."""
    return not np.ptp(image.getextrema(), axis=1)[:-1].any()


def _textured(alpha: Array) -> float:
    """Return the share of visible pixels at which partial alpha turns from rising to falling.

    Along a row, a soft edge only rises or falls, while a picture keeps turning.
    """
    rows = alpha[:: 1 + alpha.size // 2**20].astype(np.int16)
    if rows.shape[1] < 5:
        return 0
    partial = (rows > CLEAR) & (rows < OPAQUE)
    amid_partial = sliding_window_view(partial, 5, axis=1).all(axis=2)
    slopes = np.sign(np.diff(rows))
    turning = slopes[:, 1:-2] * slopes[:, 2:-1] < 0
    return float((amid_partial & turning).sum() / max((rows > CLEAR).sum(), 1))
