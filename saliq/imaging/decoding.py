"""From a file to the picture that a model is given."""

from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from saliq.imaging import depth, formats, transparency
from saliq.imaging.limits import require_file_size, too_many_pixels
from saliq.imaging.samples import Samples
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import SampleRange


def decode(
    data: bytes, enough: int = 0, background: str = "white", *, range: SampleRange | None = None
) -> Image.Image:
    """Return the upright image in 8-bit RGB, with the background behind whatever is transparent.

    `range` gives the samples that mean black and white, if the image has more than 8 bits. The
    image's `info` has its full `size`, and `notes` for the result on how the file was read.

    An image whose samples are in doubt is refused, with two exceptions. With `enough` it is only
    to be shown, and a JPEG may be reduced to no less than that many pixels a side. With a black
    background it is a mask, whose small labels are kept apart from zero.
    """
    purpose: depth.Purpose = "mask" if background == "black" else "display" if enough else "model"
    image = _read(data, enough, range, purpose)
    size, notes = image.info["size"], image.info["notes"]
    if purpose == "model":
        transparency.require_genuine(image)
    if image.has_transparency_data:
        image, said = transparency.flatten(image, background)
        notes = notes + said
    image = image if image.mode == "RGB" else image.convert("RGB")
    image.info |= {"size": size, "notes": notes}
    return image


def check(
    data: bytes, *, range: SampleRange | None = None, range_to_come: bool = False
) -> tuple[int, int]:
    """Refuse what `decode` would, and return the upright image's width and height.

    A JPEG is read at an eighth of its size, which is quicker. With `range_to_come`, an image is not
    refused for lack of a range.
    """
    width, height = _checked(data, 1, range, range_to_come).info["size"]
    return width, height


def thumbnail(
    data: bytes, side: int, *, range: SampleRange | None = None, range_to_come: bool = False
) -> Image.Image:
    """Refuse what `check` would, and return the upright image in at most `side` pixels a side.

    Its `info` has the full `size`.
    """
    image = _checked(data, side, range, range_to_come)
    size = image.info["size"]
    image.thumbnail((4 * side, 4 * side), Image.Resampling.NEAREST)  # This spares a huge image.
    image = transparency.flatten(image, "white")[0] if image.has_transparency_data else image
    image = image.convert("RGB")
    image.thumbnail((side, side))
    image.info = {"size": size}
    return image


def _checked(
    data: bytes, enough: int, range: SampleRange | None, range_to_come: bool
) -> Image.Image:
    image = _read(data, enough, range, "display" if range_to_come else "model")
    transparency.require_genuine(image)
    return image


def _read(
    data: bytes, enough: int, range: SampleRange | None, purpose: depth.Purpose
) -> Image.Image:
    require_file_size(len(data))
    with _refusing_damage():
        found = formats.read(data, enough, ranged=range is not None)
        return depth.to_image(found, range, purpose) if isinstance(found, Samples) else found


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (SaliqError, ImportError):
        raise
    except Image.DecompressionBombError:  # A few of Pillow's readers apply its guard themselves.
        raise too_many_pixels() from None
    except Exception as error:  # The decoders raise errors of every type on a damaged file.
        detail = " ".join(str(error).split())[:300]
        raise SaliqError(Cause.INVALID_IMAGE, f"The image is damaged: {detail}") from None
