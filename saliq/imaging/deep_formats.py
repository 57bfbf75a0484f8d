"""The samples of deep PNG, PPM, AVIF and HEIC files, which Pillow would cut to 8 bits."""

import re
from io import BytesIO

import numpy as np
from PIL import Image, ImageFile

from saliq.imaging.depth import NEARLY_BLACK
from saliq.imaging.samples import Samples, Scale, declared_depth, with_alpha_last


def read(image: ImageFile.ImageFile, data: bytes, *, ranged: bool) -> Samples | None:
    """Return None if Pillow's own reading of the opened image will do."""
    if image.format == "PNG":
        return _png(image, data)
    if image.format == "PPM":
        return _ppm(image, data)
    if image.format in ("AVIF", "HEIF"):
        return _avif_or_heif(image, data, ranged)
    return None


def _png(image: Image.Image, data: bytes) -> Samples | None:
    if data[24] != 16:  # This byte of the header is the depth.
        return None
    image.load()  # Pillow is the judge of damage, and finds an orientation after the pixels.
    if image.mode == "I;16":
        samples = Samples(np.atleast_3d(np.asarray(image)))
    else:
        from imagecodecs import png_decode

        samples = with_alpha_last(png_decode(data), high_byte=True)
    # A writer should scale fewer significant bits up to 16, but some store them as they are.
    if chunk := re.search(rb"\0\0\0[\1-\4]sBIT([\1-\17])", data[: data.find(b"IDAT")]):
        scale = declared_depth(chunk[1][0])
        samples.declared = scale if samples.colour.max() <= scale.high else None
    return samples


def _ppm(image: ImageFile.ImageFile, data: bytes) -> Samples | None:
    if image.mode == "F":
        return Samples(np.atleast_3d(np.asarray(image)))
    decoder, _, start, arguments = image.tile[0]
    maxval = 65535 if image.mode == "I" else 255
    maxval = arguments[-1] if isinstance(arguments, tuple) else maxval
    if maxval <= 255:
        return None
    shape = image.height, image.width, len(image.getbands())
    count = int(np.prod(shape))
    if decoder == "ppm_plain":
        text = re.sub(rb"#.*", b"", data[start:])
        values = np.fromstring(text, np.uint16, sep=" ")[:count]
    else:
        values = np.frombuffer(data, ">u2", count, start)
    declared = Scale(0, maxval, "as the file declares") if maxval < 65535 else None
    return Samples(values.reshape(shape), declared=declared)


def _avif_or_heif(image: Image.Image, data: bytes, ranged: bool) -> Samples | None:
    """Return None if the decoder's own scaling will do, as with no range and a bright picture."""
    bits = image.info.get("bit_depth", 8) if image.format == "HEIF" else _avif_bits(data)
    if bits <= 8:
        return None
    if not ranged and image.mode != "I;16":
        brightest = max(np.asarray(band).max() for band in image.split()[:3])
        if brightest > 255 * NEARLY_BLACK + 1:
            return None
    if image.format == "AVIF":
        from imagecodecs import avif_decode

        bands = avif_decode(data, index=0)
        if bands.dtype == np.uint8:  # The deep stream was not the picture, but a gain map.
            return None
    else:
        from pillow_heif import open_heif

        bands = np.asarray(open_heif(BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False))
    scale = declared_depth(bits)
    if image.mode == "I;16":  # Pillow's reading shifts these up to 16 bits, and so does this one.
        scale = Scale(0, 65535 / 2 ** (16 - bits), scale.source)
    return with_alpha_last(np.atleast_3d(bands), declared=scale)


def _avif_bits(data: bytes) -> int:
    """Pillow does not tell the depth, which two flags in the codec's configuration give."""
    flags = data[data.index(b"av1C") + 6]
    return {0x40: 10, 0x60: 12}.get(flags & 0x60, 8)
