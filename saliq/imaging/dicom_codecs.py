"""A pydicom plugin that decodes compressed frames with imagecodecs.

It serves every compression, so that no frame can decode to more than the file's header says.
"""

import imagecodecs
import numpy as np
from pydicom import Dataset, pixels, uid
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

from saliq.imaging.limits import require_stream_within
from saliq.imaging.samples import Array
from saliq_schemas.errors import Cause, SaliqError

JPEG = [uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1]
JPEG_LS = [uid.JPEGLSLossless, uid.JPEGLSNearLossless]
JPEG_2000 = [
    uid.JPEG2000Lossless,
    uid.JPEG2000,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.HTJ2K,
]
SYNTAXES = [*JPEG, *JPEG_LS, *JPEG_2000, uid.RLELossless]
PLUGIN = "saliq"


def first_frame(file: Dataset) -> Array:
    """Return the first frame's stored samples, in RGB if they have colour."""
    syntax = file.file_meta.TransferSyntaxUID
    if syntax in uid.UncompressedTransferSyntaxes:
        return pixels.pixel_array(file, index=0)
    if syntax not in SYNTAXES:
        raise SaliqError(
            Cause.INVALID_IMAGE, f"saliq reads no DICOM in {syntax.name}. Save it uncompressed."
        )
    decoder = Decoder(syntax)  # pydicom's own decoders serve the whole process, and are left alone.
    decoder.add_plugin(PLUGIN, (__name__, decode_frame.__name__))
    frame, _ = decoder.as_array(file, index=0, **pixels.as_pixel_options(file))
    return frame


def is_available(syntax: str) -> bool:
    """pydicom asks this of every plugin."""
    return syntax in SYNTAXES


def decode_frame(stream: bytes, runner: DecodeRunner) -> bytes:
    """Decode one frame for pydicom, and tell it through `runner` how the result is laid out."""
    syntax, count = runner.transfer_syntax, runner.rows * runner.columns * runner.samples_per_pixel
    if syntax == uid.RLELossless:
        runner.set_option("planar_configuration", 1)
        kind = np.dtype(f"<u{runner.bits_allocated // 8}")
        return bytes(imagecodecs.dicomrle_decode(stream, kind, out=count * kind.itemsize))
    require_stream_within(stream, count)
    if syntax in JPEG_2000:
        frame = imagecodecs.jpeg2k_decode(stream)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    elif b"\xff\xd9" not in stream[-16:]:  # The JPEG decoder would fill the rest with grey.
        raise ValueError("the frame is cut short")
    elif syntax in JPEG_LS:
        frame = imagecodecs.jpegls_decode(stream)
    else:  # One colour space for both leaves the conversion to pydicom.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        frame = imagecodecs.jpeg8_decode(stream, colorspace=space, outcolorspace=space)
    runner.set_option("planar_configuration", 0)
    return frame.astype(f"<u{runner.bits_allocated // 8}").tobytes()
