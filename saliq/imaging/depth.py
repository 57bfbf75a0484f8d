"""Turning stored samples into 8-bit levels, or refusing when black and white cannot be known."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from PIL import ExifTags, Image, ImageOps

from saliq.imaging.samples import Array, Samples, Scale, Window
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import SampleRange

Purpose = Literal["model", "display", "mask"]

NEARLY_BLACK = 1 / 16
"""A picture is nearly black below this share of its scale, as 12 bits are in 16."""
SUSPECT = 1 / 4
"""Samples of no declared depth that stay below this share may well have 14 bits, and not 16."""
MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def to_image(samples: Samples, range: SampleRange | None, purpose: Purpose) -> Image.Image:
    """Return the upright 8-bit image, with `size` and `notes` in its `info`."""
    levels, notes = _levels(samples, range if samples.deep else None, purpose)
    if samples.inverted:
        levels = 255 - levels
        notes.append("The file says that its lowest samples are white, so they were inverted.")
    mode = "CMYK" if levels.shape[2] == 4 else MODES[levels.shape[2]]
    if samples.alpha is not None:
        levels = np.dstack([levels, _opacity(samples, samples.alpha, range)])
        mode += "a" if samples.premultiplied else "A"
    image = Image.frombytes(mode, (levels.shape[1], levels.shape[0]), levels.tobytes())
    if samples.premultiplied:
        image = image.convert(mode.upper())
    image.getexif()[ExifTags.Base.Orientation] = samples.orientation
    ImageOps.exif_transpose(image, in_place=True)
    image.info |= {"size": image.size, "notes": samples.notes + notes}
    return image


def _levels(
    samples: Samples, range: SampleRange | None, purpose: Purpose
) -> tuple[Array, list[str]]:
    values = samples.colour
    numbers = values if np.isfinite(values).all() else values[np.isfinite(values)]
    if not numbers.size:
        raise SaliqError(Cause.INVALID_IMAGE, "None of the image's samples is a number.")
    least, most = float(numbers.min()), float(numbers.max())
    scale: Scale | Window = samples.declared or _whole(values)
    if range:
        scale = Scale(*range, "as range states")
    if isinstance(scale, Window):
        levels = _rounded(values, scale.levels)
        hidden = least < most and _blank(levels, 255 * NEARLY_BLACK)
        doubt = f"{scale.name} shows next to nothing of them" if hidden else None
    elif range:
        levels = _scaled(values, scale, samples.high_byte)
        hidden = least < most and _blank(levels, 1)
        doubt = f"the range {_ends(scale)} shows nothing of them" if hidden else None
    else:
        levels = _scaled(values, scale, samples.high_byte)
        doubt = _doubt(numbers, scale, least, most)
    if doubt and samples.deep and purpose == "model":
        units = " after the file's rescale" if samples.rescaled else ""
        raise SaliqError(
            Cause.INVALID_IMAGE,
            f"The image's samples run from {_ends(Scale(least, most))}{units}, and {doubt}. "
            "State range as [low, high] (--range LOW HIGH): the samples that meant black and white "
            "when the model was trained.",
        )
    if doubt and purpose == "mask":
        return _rounded(values, lambda part: np.ceil(part / max(most / 255, 1))), []
    if doubt and least < most and values.dtype.kind != "u":
        return _scaled(values, Scale(least, most), False), []
    notes = _account(numbers, scale)
    if numbers.size < values.size:
        notes.append("Samples that are not finite were read as black or white.")
    return levels, notes


def _account(values: Array, scale: Scale | Window) -> list[str]:
    """Return the notes on how the samples were read. Using their type's full range needs none."""
    if isinstance(scale, Window):
        return [f"The DICOM file was read through {scale.name}."]
    if not scale.source:
        return []
    note = f"Samples were read on a scale of {_ends(scale)}, {scale.source}."
    clipped = np.count_nonzero((values < scale.low) | (values > scale.high)) / values.size
    return [f"{note} {clipped:.0%} of them lie outside it." if clipped >= 0.01 else note]


def _ends(scale: Scale) -> str:
    digits = 10 if float(scale.high).is_integer() else 6
    return f"{scale.low:.{digits}g} to {scale.high:.{digits}g}"


def _blank(levels: Array, margin: float) -> bool:
    return bool(levels.max() <= margin or levels.min() >= 255 - margin)


def _whole(values: Array) -> Scale:
    """Return the scale that samples of this type have when the file declares none."""
    if values.dtype.kind == "f":
        return Scale(0, 1, "as is usual for floating point")
    return Scale(0, np.iinfo(values.dtype).max)


def _doubt(values: Array, scale: Scale, least: float, most: float) -> str | None:
    """Return the reason why this scale is probably not the one that was meant, if there is one."""
    span = scale.high - scale.low
    if values.dtype.kind == "i" and not scale.source:
        return "signed samples have no fixed black and white"
    slack = span / 510  # Half a level is lost in rounding anyway.
    if values.dtype.kind == "f" and (least < scale.low - slack or most > scale.high + slack):
        return "the file does not say which are black and white"
    if most <= scale.low or (scale.high == 65535 and not (values % 257).any()):
        return None  # It is black at any depth, or is an 8-bit picture that was widened.
    # A few hot pixels, or white lettering or margins, do not make the picture any brighter.
    between = np.count_nonzero((values > scale.low) & (values < scale.high))
    lit = np.count_nonzero((values > scale.low + span * NEARLY_BLACK) & (values < scale.high))
    suspect = not scale.source and most < scale.high * SUSPECT
    if suspect or lit < between / 1000:
        return f"on a scale of {_ends(scale)} it would be nearly black"
    return None


def _opacity(samples: Samples, alpha: Array, range: SampleRange | None) -> Array:
    """Return alpha in 8 bits. It has the colours' depth if it reaches their white."""
    whites = [range[1]] if range and samples.deep else []
    if isinstance(samples.declared, Scale):
        whites.append(samples.declared.high)
    opaque = float(alpha.max())
    scale = Scale(0, opaque) if opaque and opaque in np.round(whites) else _whole(alpha)
    return _scaled(alpha, scale, samples.high_byte)


def _scaled(values: Array, scale: Scale, high_byte: bool) -> Array:
    if high_byte and (scale.low, scale.high, values.dtype.name) == (0, 65535, "uint16"):
        return (values >> 8).astype(np.uint8)
    return _rounded(values, lambda part: (part - scale.low) / (scale.high - scale.low) * 255)


def _rounded(values: Array, to_levels: Callable[[Array], Array]) -> Array:
    """A million samples are converted at a time, since float64 takes eight bytes for each."""
    levels = np.empty(values.shape, np.uint8)
    rows = max(2**20 // values[0].size, 1)
    for top in range(0, len(values), rows):
        with np.errstate(all="ignore"):
            part = to_levels(values[top : top + rows].astype(np.float64))
        levels[top : top + rows] = np.rint(np.nan_to_num(part).clip(0, 255))
    return levels
