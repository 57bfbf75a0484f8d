"""Opening a file with Pillow, under saliq's limit on size and with Pillow's settings untouched.

`Image.open` would apply Pillow's own guard first, which warns, and would need a HEIF plugin to be
registered for the whole process. So each format's reader is called directly.
"""

import struct
from io import BytesIO

from PIL import Image
from PIL.ImageFile import ImageFile

from saliq.imaging.headers import declared_size
from saliq.imaging.limits import require_size

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF", "PPM")
NOT_THIS_FORMAT = SyntaxError, IndexError, TypeError, struct.error
"""A reader raises one of these for a header that it cannot make sense of."""


def open_image(data: bytes) -> ImageFile | None:
    """Read the file's header, and return None if it is in none of `FORMATS`."""
    if size := declared_size(data):
        require_size(*size)
    for name in FORMATS:
        try:
            image = _open_heif(data) if name == "HEIF" else _open_as(name, data)
        except NOT_THIS_FORMAT:
            continue
        if image is not None:
            return image
    return None


def _open_as(name: str, data: bytes) -> ImageFile | None:
    Image.preinit()
    if name not in Image.OPEN:  # Pillow loads its rarer readers only on demand.
        Image.init()
    reader, accepts = Image.OPEN[name]
    verdict = accepts(data[:16]) if accepts else True
    if not verdict or isinstance(verdict, str):  # Text says that the codec is not installed.
        return None
    return reader(BytesIO(data), "")


def _open_heif(data: bytes) -> ImageFile | None:
    if data[4:8] != b"ftyp":
        return None
    from pillow_heif import HeifImageFile, get_file_mimetype

    if not get_file_mimetype(data).startswith(("image/heic", "image/heif")):
        return None
    image: ImageFile = HeifImageFile(BytesIO(data))  # type: ignore[no-untyped-call]
    return image
