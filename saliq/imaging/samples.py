"""A file's samples as they are stored, with what the file says about them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
FIRST_FRAME = "The file has several frames or pages, of which this is the first."


@dataclass(frozen=True)
class Scale:
    """The samples that mean black and white."""

    low: float
    high: float
    source: str = ""
    """These words tell a user where the two values came from."""


@dataclass(frozen=True)
class Window:
    """A DICOM file's own way to show its samples."""

    levels: Callable[[Array], Array]
    """It turns samples into numbers from 0 to 255."""
    name: str


@dataclass
class Samples:
    colour: Array
    """Its shape is height × width × bands, where the bands are grey, RGB or CMYK."""
    alpha: Array | None = None
    premultiplied: bool = False
    declared: Scale | Window | None = None
    deep: bool = True
    """A request's `range` applies only to deep samples."""
    high_byte: bool = False
    """Full-range 16-bit samples are cut to their high byte, as Pillow does, and not rounded."""
    inverted: bool = False
    """The lowest sample is white."""
    rescaled: bool = False
    """The samples are in the units of a DICOM file's rescale."""
    orientation: int = 1
    notes: list[str] = field(default_factory=list)


def declared_depth(bits: int) -> Scale:
    return Scale(0, 2**bits - 1, f"since the file declares {bits} bits")


def with_alpha_last(bands: Array, **facts: Any) -> Samples:
    """The bands are grey or RGB, and alpha follows them if their number is even."""
    if bands.shape[2] % 2:
        return Samples(bands, **facts)
    return Samples(bands[:, :, :-1], bands[:, :, -1], **facts)


def bands_left_out(count: int) -> str:
    bands = "1 band that is" if count == 1 else f"{count} bands that are"
    return f"The file has {bands} neither colour nor transparency, which saliq left out."
