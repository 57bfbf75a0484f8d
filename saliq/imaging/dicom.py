"""DICOM images, with their rescale, window and inversion."""

import zlib
from functools import partial
from io import BytesIO

import numpy as np
from pydicom import Dataset, dcmread, pixels, uid
from pydicom.filereader import read_dataset

from saliq.imaging import dicom_codecs
from saliq.imaging.limits import require_file_size, require_size
from saliq.imaging.samples import FIRST_FRAME, Array, Samples, Window, declared_depth
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.limits import MAX_IMAGE_BYTES

PREAMBLE = 132


def read(data: bytes) -> Samples:
    """Read the first frame. Grey samples come in the units of the file's rescale.

    For CT, those are Hounsfield units.
    """
    _require_small_when_inflated(data)
    file = dcmread(BytesIO(data))
    if not any(name in file for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise SaliqError(Cause.INVALID_IMAGE, "The DICOM file holds no image, or is cut short.")
    require_size(file.Columns, file.Rows, file.SamplesPerPixel * max(file.BitsAllocated // 8, 1))
    stored = dicom_codecs.first_frame(file)
    bits = file.get("BitsStored", file.BitsAllocated)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(stored, file)[:, :, :3]
        if colours.max() > 255:
            colours = colours >> 8
        samples = Samples(colours.astype(np.uint8), deep=False)
    else:
        samples = Samples(np.atleast_3d(stored), deep=bits > 8 or stored.dtype.kind != "u")
        if stored.dtype.kind == "u" and bits < 8 * stored.itemsize:
            samples.declared = declared_depth(bits)
        if stored.ndim == 2:
            _interpret_grey(samples, file)
    if int(file.get("NumberOfFrames") or 1) > 1:
        samples.notes.append(FIRST_FRAME)
    return samples


def _require_small_when_inflated(data: bytes) -> None:
    """pydicom would inflate a deflated file whole, however large it came out."""
    rest = BytesIO(data)
    rest.seek(PREAMBLE)
    meta = read_dataset(rest, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        require_file_size(len(inflater.decompress(rest.read(), MAX_IMAGE_BYTES + 1)))


def _interpret_grey(samples: Samples, file: Dataset) -> None:
    # An enhanced file keeps these settings in groups, for all frames or for each.
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
            if file.get(groups) and (settings := file[groups][0].get(name)):
                file.update(settings[0])
    rescale = file.get("RescaleSlope") or 1, file.get("RescaleIntercept") or 0
    if file.get("ModalityLUTSequence") or rescale != (1, 0):
        file.RescaleSlope, file.RescaleIntercept = rescale
        rescaled = pixels.apply_modality_lut(samples.colour, file)
        if samples.deep or _window(file):
            samples.colour, samples.declared, samples.rescaled = rescaled, None, True
    samples.declared = _window(file) or samples.declared
    samples.inverted = (
        file.PhotometricInterpretation == "MONOCHROME1"
        or file.get("PresentationLUTShape") == "INVERSE"
    )


def _window(file: Dataset) -> Window | None:
    if file.get("VOILUTSequence"):
        return Window(partial(_looked_up, file.VOILUTSequence[0], file), "its VOI lookup table")
    if file.get("WindowCenter") is None or not file.get("WindowWidth"):
        return None
    centre, width = (float(np.ravel(each)[0]) for each in (file.WindowCenter, file.WindowWidth))
    # pydicom's window comes out in the range of the stored samples, so these are given 8 bits.
    window = Dataset()
    window.PhotometricInterpretation = "MONOCHROME2"
    window.BitsStored, window.PixelRepresentation = 8, 0
    window.WindowCenter, window.WindowWidth = centre, width
    window.VOILUTFunction = file.get("VOILUTFunction") or "LINEAR"
    name = f"its window (centre {centre:g}, width {width:g})"
    return Window(partial(pixels.apply_windowing, ds=window), name)


def _looked_up(table: Dataset, file: Dataset, values: Array) -> Array:
    entries, first, bits = table.LUTDescriptor
    inside = np.rint(values).astype(np.int64).clip(first, first + (entries or 2**16) - 1)
    levels: Array = pixels.apply_voi(inside, file) * (255 / (2**bits - 1))
    return levels
