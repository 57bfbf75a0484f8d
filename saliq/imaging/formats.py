"""Choosing a file's reader. Pillow reads ordinary files, and the others give their raw samples."""

from PIL import ExifTags, Image, ImageOps
from PIL.TiffImagePlugin import PREFIXES, TiffImageFile

from saliq.imaging import deep_formats
from saliq.imaging.limits import require_size
from saliq.imaging.opening import FORMATS, open_image
from saliq.imaging.samples import FIRST_FRAME, Samples, bands_left_out
from saliq_schemas.errors import Cause, SaliqError

Tag = ExifTags.Base


def read(data: bytes, enough: int, *, ranged: bool) -> Image.Image | Samples:
    """Return the raw samples, or an upright 8-bit image with `size` and `notes` in its `info`."""
    if data[128:132] == b"DICM":
        from saliq.imaging import dicom

        return dicom.read(data)
    image = open_image(data)
    if data.startswith(tuple(PREFIXES)) and not _is_ordinary_tiff(image):
        from saliq.imaging import tiff

        return tiff.read(data)
    if image is None:
        known = ", ".join([*FORMATS, "DICOM"])
        raise SaliqError(Cause.INVALID_IMAGE, f"The file is not an image in one of {known}.")
    require_size(*image.size)
    notes = _notes(image)
    if samples := deep_formats.read(image, data, ranged=ranged):
        samples.orientation = image.getexif().get(Tag.Orientation, 1)
        samples.notes += notes
        return samples
    _load_upright(image, enough)
    image.info["notes"] = notes
    return image


def _is_ordinary_tiff(image: Image.Image | None) -> bool:
    """Say whether Pillow reads this TIFF rightly. It opens other layouts too, but misreads them."""
    if not isinstance(image, TiffImageFile):
        return False
    tags = image.tag_v2
    bits = max(tags.get(Tag.BitsPerSample, (1,)))
    unsigned = set(tags.get(Tag.SampleFormat, (1,))) == {1}
    planar = (
        tags.get(Tag.PlanarConfiguration) == 2
        and image.mode in ("L", "LA", "RGB", "RGBA")
        and tags.get(Tag.PhotometricInterpretation) in (0, 1, 2)
    )
    dark_palette = image.mode == "P" and max(tags[Tag.ColorMap]) < 256
    return bits <= 8 and unsigned and not planar and not dark_palette


def _notes(image: Image.Image) -> list[str]:
    notes = []
    if getattr(image, "is_animated", False) and image.format not in ("MPO", "HEIF"):
        notes.append(FIRST_FRAME)
    if isinstance(image, TiffImageFile):
        unread = image.tag_v2.get(Tag.SamplesPerPixel, 1) - len(image.getbands())
        if unread > 0:
            notes.append(bands_left_out(unread))
    return notes


def _load_upright(image: Image.Image, enough: int) -> None:
    full = image.size
    reduced = None
    if enough and image.format != "HEIF":  # A HEIF file's draft would be a separate thumbnail.
        reduced = image.draft(None, (enough, enough))
    image.load()
    sideways = image.getexif().get(Tag.Orientation) in (5, 6, 7, 8)
    image.info.pop("exif", None)  # Or it is written again, which fails on an ill-formed tag.
    ImageOps.exif_transpose(image, in_place=True)
    if reduced:
        image.info["size"] = full[::-1] if sideways else full
    else:
        image.info["size"] = image.size
