"""TIFF files with deep, signed or floating-point samples, or an unusual layout."""

from io import BytesIO
from math import prod

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from saliq.imaging.limits import require_size, require_stream_within
from saliq.imaging.samples import FIRST_FRAME, Array, Samples, Scale, bands_left_out, declared_depth
from saliq_schemas.errors import Cause, SaliqError

COLOUR_BANDS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
STREAMS = {COMPRESSION.JPEG, COMPRESSION.JPEG2000}
"""These have a size of their own. The other compressions stop at the size in the file's header."""
COMPRESSIONS = STREAMS | {
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
}


def read(data: bytes) -> Samples:
    with TiffFile(BytesIO(data)) as file:
        if not file.pages:
            raise ValueError("it has no pages")
        page = file.pages.first
        _require_limits(page, data)
        count = _colour_bands(page)
        # The axes are planar bands, depth, height, width and interleaved bands.
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        bands = stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)
        samples = _colour(page, bands[:, :, :count])
        samples.orientation = int(page.tags.valueof("Orientation", 1))
        if file.pages.is_multipage or page.imagedepth > 1:
            samples.notes.append(FIRST_FRAME)
        _add_extra_bands(samples, bands[:, :, count:], page.extrasamples)
        return samples


def _require_limits(page: TiffPage, data: bytes) -> None:
    if page.dtype is None or page.dtype.kind not in "uif":
        raise _unsupported(f"{page.bitspersample}-bit samples of this kind", "as 8 or 16 bits")
    if page.compression not in COMPRESSIONS:
        name = getattr(page.compression, "name", page.compression)
        raise _unsupported(f"compression {name}", "with LZW or Deflate")
    pixel = page.samplesperpixel * page.dtype.itemsize
    require_size(page.imagewidth, page.imagelength, pixel * page.imagedepth)
    require_size(page.tilewidth, page.tilelength, pixel * page.tiledepth)
    if len(page.dataoffsets) < prod(page.chunked):
        raise ValueError("some of its strips or tiles are missing")
    for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
        if start + length > len(data):
            raise ValueError("it ends before its pixels do")
        if length and page.compression in STREAMS:
            require_stream_within(data[start : start + length], prod(page.chunks))


def _colour_bands(page: TiffPage) -> int:
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG:
        return 3  # The decoder gives RGB.
    if page.photometric not in COLOUR_BANDS:
        name = getattr(page.photometric, "name", page.photometric)
        raise _unsupported(f"the colour space {name} in this layout", "as grey or RGB")
    count = COLOUR_BANDS[page.photometric]
    if page.samplesperpixel < count:
        raise ValueError("it has fewer bands than its colour space needs")
    if count == 1 and page.samplesperpixel > 2:
        raise SaliqError(
            Cause.INVALID_IMAGE,
            f"The TIFF has {page.samplesperpixel} bands, and does not say which are red, green and "
            "blue. Save the bands that the model takes as an RGB or a one-band image.",
        )
    return count


def _colour(page: TiffPage, bands: Array) -> Samples:
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = np.asarray(page.colormap).T
        if palette.max() > 255:  # A palette should have 16 bits, but some writers give it 8.
            palette = palette >> 8
        return Samples(palette.astype(np.uint8)[bands[:, :, 0]], deep=False)
    return Samples(
        bands,
        declared=_declared(page, bands),
        deep=bands.dtype != np.uint8,
        high_byte=bands.shape[2] > 1,
        inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
    )


def _declared(page: TiffPage, bands: Array) -> Scale | None:
    """Return the scale that the file's tags or its depth declare, if they declare one."""
    unsigned = bands.dtype.kind == "u"
    prefixes = () if bands.dtype == np.uint8 else ("S", "")
    for prefix in prefixes:
        if (tag := page.tags.valueof(f"{prefix}MaxSampleValue")) is None:
            continue
        low = float(np.min(page.tags.valueof(f"{prefix}MinSampleValue", 0)))
        high, least, most = float(np.max(tag)), np.nanmin(bands), np.nanmax(bands)
        a_depth = high > 0 and np.log2(high + 1).is_integer()
        if unsigned and a_depth:
            low = 0
        # Many writers put the picture's own extremes in these tags, which say nothing of a scale.
        a_bound = high > most and not (unsigned and high > 2**page.bitspersample / 4)
        whole = unsigned and high >= 2**page.bitspersample - 1
        holds_all = low < high and low <= least and most <= high
        if (a_depth or a_bound) and holds_all and not whole:
            return Scale(low, high, f"as the file's {prefix}MaxSampleValue declares")
    if unsigned and page.bitspersample < 8 * bands.itemsize:
        return declared_depth(page.bitspersample)
    return None


def _add_extra_bands(samples: Samples, extra: Array, kinds: tuple[int, ...]) -> None:
    count = extra.shape[2]
    if count == 1 and not kinds:  # OpenCV writes alpha without saying so.
        kinds = (EXTRASAMPLE.UNASSALPHA,)
    for place, kind in enumerate(kinds[:count]):
        if kind != EXTRASAMPLE.UNSPECIFIED and samples.colour.shape[2] != 4:
            samples.alpha = extra[:, :, place]
            samples.premultiplied = kind == EXTRASAMPLE.ASSOCALPHA
            count -= 1
            break
    if count:
        samples.notes.append(bands_left_out(count))


def _unsupported(what: str, remedy: str) -> SaliqError:
    return SaliqError(Cause.INVALID_IMAGE, f"saliq reads no TIFF with {what}. Save it {remedy}.")
