"""Samples of every depth and layout give the picture that their 8-bit original does."""

import struct
import subprocess
import sys
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from saliq import imaging
from saliq.checks.expected_region import read_mask
from saliq_schemas.errors import Cause, SaliqError
from tests.support.toys import encode

RGB = np.random.default_rng(0).integers(0, 255, (24, 32, 3), dtype=np.uint8)
GREY = RGB[:, :, 0]
OPAQUE = np.full(GREY.shape, 255, np.uint8)
LAYOUTS = {
    "grey": GREY,
    "grey and alpha": np.dstack([GREY, OPAQUE]),
    "RGB": RGB,
    "RGBA": np.dstack([RGB, OPAQUE]),
}
every_layout = pytest.mark.parametrize("levels", LAYOUTS.values(), ids=LAYOUTS)


def widened(levels, bits):
    return np.rint(levels / 255 * (2**bits - 1)).astype("u2" if bits <= 16 else "u4")


def tiff(values, planar=False, **options):
    bands = np.atleast_3d(values).shape[2]
    options = {"photometric": "rgb" if bands > 2 else "minisblack"} | options
    if bands in (2, 4):
        options = {"extrasamples": ["unassalpha"]} | options
    if bands > 1:
        options["planarconfig"] = "separate" if planar else "contig"
        values = np.moveaxis(values, 2, 0) if planar else values
    tifffile.imwrite(file := BytesIO(), values, **options)
    return file.getvalue()


def retagged(file, **tags):
    with tifffile.TiffFile(buffer := BytesIO(file)) as opened:
        for name, value in tags.items():
            opened.pages.first.tags[name].overwrite(value)
    return buffer.getvalue()


def packed_tiff(levels, bits, planar):
    """Its samples take exactly that many bits each, which tifffile cannot write."""
    bands = np.atleast_3d(widened(levels, bits))
    planes = np.moveaxis(bands, 2, 0) if planar else bands[None]
    digits = np.unpackbits(planes.astype(">u2", order="C")[..., None].view("u1"), axis=-1)
    strips = [np.packbits(plane[..., 16 - bits :]).tobytes() for plane in digits]
    file = tiff(widened(levels, bits), planar)
    return retagged(
        file + b"".join(strips),
        BitsPerSample=[bits] * bands.shape[2],
        StripOffsets=[len(file) + place * len(strips[0]) for place in range(len(strips))],
        StripByteCounts=[len(strip) for strip in strips],
    )


def png(values, significant=None):
    file = imagecodecs.png_encode(np.ascontiguousarray(values))
    if significant is None:
        return file
    chunk = b"sBIT" + bytes([significant] * np.atleast_3d(values).shape[2])
    sizes = struct.pack(">I", len(chunk) - 4), struct.pack(">I", zlib.crc32(chunk))
    return file[:33] + sizes[0] + chunk + sizes[1] + file[33:]


def ppm(values, maxval, plain=False):
    magic = (2 if plain else 5) + (values.ndim == 3)
    header = f"P{magic}\n# a comment\n{values.shape[1]} {len(values)}\n{maxval}\n".encode()
    text = " ".join(map(str, values.ravel())).encode()
    return header + (text if plain else values.astype(">u2").tobytes())


def dicom(values, bits=12, syntax=uid.ExplicitVRLittleEndian, frame=None, **elements):
    file = Dataset()
    file.file_meta = FileMetaDataset()
    file.SOPClassUID = uid.SecondaryCaptureImageStorage
    file.set_pixel_data(values, "RGB" if values.shape[-1] == 3 else "MONOCHROME2", bits)
    if syntax == uid.RLELossless:
        file.compress(syntax)
    elif frame:
        file.PixelData = encapsulate([frame])
    file.file_meta.TransferSyntaxUID = syntax
    file.update(elements)
    file.save_as(buffer := BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def item(**elements):
    each = Dataset()
    each.update(elements)
    return [each]


def assert_shows(file, levels, within=0, **options):
    image, bands = imaging.decode(file, **options), np.atleast_3d(levels)
    clean = bands[:, :, :3] if bands.shape[2] > 2 else bands[:, :, [0, 0, 0]]
    np.testing.assert_allclose(np.asarray(image, int), clean, atol=within, rtol=0)
    return " ".join(image.info["notes"])


def assert_refused(file, words, cause=Cause.INVALID_IMAGE, **options):
    for read in (imaging.check, imaging.decode):
        with pytest.raises(SaliqError, match=words) as refusal:
            read(file, **options)
        assert refusal.value.cause == cause


@every_layout
@pytest.mark.parametrize("planar", [False, True])
def test_a_tiff_is_read_at_the_depth_that_it_declares(levels, planar):
    for bits in (10, 12, 14):
        assert f"declares {bits} bits" in assert_shows(packed_tiff(levels, bits, planar), levels)
    for values in (levels, widened(levels, 16), widened(levels, 32)):
        assert not assert_shows(tiff(values, planar), levels)
    for kind in ("f2", "f4", "f8"):
        assert "0 to 1" in assert_shows(tiff((levels / 255).astype(kind), planar), levels)
    file = tiff(widened(levels, 12), planar, extratags=[(281, "H", 1, 4095)])
    assert "MaxSampleValue" in assert_shows(file, levels)


@every_layout
@pytest.mark.parametrize("write", [png, tiff])
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_fewer_bits_in_a_16_bit_file_need_a_range(levels, write, bits):
    values = widened(levels, bits)
    file = write(values)
    colours = widened(RGB if np.atleast_3d(levels).shape[2] > 2 else GREY, bits)
    assert_refused(file, f"from {colours.min()} to {colours.max()}.*nearly black.*range")
    assert_shows(file, levels, range=(0, 2**bits - 1))


@every_layout
def test_a_png_s_significant_bits_count_unless_they_were_scaled_up(levels):
    assert "declares 12 bits" in assert_shows(png(widened(levels, 12), 12), levels)
    assert not assert_shows(png(widened(levels, 16), 12), levels)


@pytest.mark.parametrize("levels", [GREY, RGB], ids=["grey", "RGB"])
@pytest.mark.parametrize("plain", [False, True])
def test_a_ppm_is_read_up_to_its_maxval(levels, plain):
    assert "0 to 4095" in assert_shows(ppm(widened(levels, 12), 4095, plain), levels)
    assert_refused(ppm(widened(levels, 12), 65535, plain), "nearly black")
    assert_shows(ppm(widened(levels, 12), 65535, plain), levels, range=(0, 4095))


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("kind", ["AVIF", "HEIC"])
@pytest.mark.parametrize("levels", [GREY, RGB], ids=["grey", "RGB"])
def test_deep_avif_and_heic(levels, kind, bits, monkeypatch):
    def write(values):
        if kind == "AVIF":
            return imagecodecs.avif_encode(values, 100, bitspersample=bits, speed=10)
        monkeypatch.setattr(pillow_heif.options, "SAVE_HDR_TO_12_BIT", bits == 12)
        mode, data = "RGB;16" if values.ndim == 3 else "I;16", (values << 16 - bits).tobytes()
        heif = pillow_heif.from_bytes(mode, (32, 24), data)
        heif.save(file := BytesIO(), quality=-1, chroma=444, matrix_coefficients=0)
        return file.getvalue()

    assert_shows(write(widened(levels, bits)), levels, within=1)
    assert_shows(write(levels.astype("u2")), levels, range=(0, 255))
    assert_refused(write(levels.astype("u2") // 8), "nearly black")


def test_full_range_16_bit_files_keep_the_levels_that_old_records_have():
    grey = np.arange(65536, dtype="u2").reshape(256, 256)
    colour = np.dstack([grey, grey.T, grey[::-1]])
    for write in (png, tiff, lambda values: ppm(values, 65535)):
        assert not assert_shows(write(grey), np.rint(grey / 257))
    for write in (png, tiff):
        assert not assert_shows(write(colour), colour >> 8)
    assert_shows(ppm(colour, 65535), np.rint(colour / 257))
    assert_shows(png(np.dstack([grey, grey | 65535])), grey >> 8)
    assert_shows(tiff(grey // 2, extratags=[(281, "H", 1, 40000)]), np.rint(grey // 2 / 257))


def test_a_few_white_pixels_do_not_hide_that_an_image_has_12_bits():
    values = widened(GREY, 12)
    values[:2] = 65535
    assert_refused(png(values), "nearly black")


def test_a_dark_image_is_read_when_its_depth_is_certain():
    assert_shows(png(widened(GREY // 32, 16)), GREY // 32)
    assert_shows(png(np.zeros_like(GREY, "u2")), 0 * GREY)
    assert_shows(png(GREY.astype("u2") * 16), np.rint(GREY / 257 * 16), range=(0, 65535))


@pytest.mark.parametrize("kind", ["i2", "i4", "f4"])
def test_signed_and_wide_samples_need_a_range_or_a_declared_one(kind):
    values = (GREY.astype(int) * 8 - 1000).astype(kind)
    assert_refused(tiff(values), "from -1000 to 1032.*range")
    assert_shows(tiff(values), GREY, range=(-1000, 1040))
    for high in (1040, 1032):
        file = tiff(values, extratags=[(340, "d", 1, -1000), (341, "d", 1, high)])
        if high == values.max():
            assert_refused(file, "range")
        else:
            assert "-1000 to 1040" in assert_shows(file, GREY)


def test_a_range_clips_and_says_so_and_leaves_8_bits_alone():
    file = png(GREY.astype("u2") * 16)
    notes = assert_shows(file, (GREY.astype(int) * 2).clip(0, 255), range=(0, 2040))
    assert f"{(GREY > 127).mean():.0%} of them lie outside" in notes
    assert_refused(tiff(GREY / 255), "range 0 to 4095 shows nothing", range=(0, 4095))
    for file in (png(GREY), tiff(RGB, planar=True), dicom(GREY, 8)):
        assert np.asarray(imaging.decode(file, range=(0, 4095)))[:, :, 0].tolist() == GREY.tolist()


def test_samples_that_are_not_numbers_are_noted():
    values = np.where(GREY < 9, np.nan, GREY / 255)
    assert "not finite" in assert_shows(tiff(values), np.where(GREY < 9, 0, GREY))
    assert_refused(tiff(values * np.nan), "is a number")


@pytest.mark.parametrize("values", [GREY, widened(GREY, 16), GREY / 255], ids=["8", "16", "float"])
def test_white_is_zero(values):
    assert_shows(tiff(values, photometric="miniswhite"), 255 - GREY)


def test_palettes_of_any_depth():
    palette = np.random.default_rng(1).integers(0, 256, (3, 65536), dtype="u2")
    for indices, scale in [(GREY, 257), (GREY, 1), (widened(GREY, 12), 257)]:
        colours = palette[:, : 256**indices.itemsize] * scale
        assert_shows(tiff(indices, photometric="palette", colormap=colours), palette.T[indices])


@pytest.mark.parametrize("compression", ["lzw", "zlib", "packbits", "zstd", "lzma", "jpeg2000"])
def test_compressed_and_tiled_tiffs(compression):
    file = tiff(widened(RGB, 12), compression=compression, tile=(16, 16), byteorder="<")
    assert_shows(file, RGB, range=(0, 4095))


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_deep_image_is_turned_upright(orientation):
    clean = Image.fromarray(GREY)
    clean.getexif()[274] = orientation
    upright, values = np.asarray(ImageOps.exif_transpose(clean)), widened(GREY, 16)
    in_tiff = tiff(values, extratags=[(274, "H", 1, orientation)])
    for file in (in_tiff, encode(Image.fromarray(values), exif=clean.getexif())):
        assert_shows(file, upright)
        assert imaging.decode(file).info["size"] == upright.shape[::-1]


CT = {"RescaleSlope": 0.5, "RescaleIntercept": -1024}
WINDOW = {"WindowCenter": [-3.5, 300], "WindowWidth": [2041, 10]}
STORED = GREY.astype("i2") * 16
"""After the rescale these run from -1024 to 1016, which is the first window."""


def test_a_dicom_file_is_rescaled_and_windowed():
    assert "centre -3.5, width 2041" in assert_shows(dicom(STORED, 16, **CT, **WINDOW), GREY)
    groups = item(PixelValueTransformationSequence=item(**CT), FrameVOILUTSequence=item(**WINDOW))
    enhanced = dicom(np.stack([STORED, 0 * STORED]), 16, SharedFunctionalGroupsSequence=groups)
    assert imaging.FIRST_FRAME in assert_shows(enhanced, GREY)


def test_a_dicom_range_is_in_rescaled_units_and_replaces_the_window():
    assert_refused(dicom(STORED, 16, **CT), "-1024 to 1008 after the file's rescale.*range")
    assert_refused(dicom(STORED, 16), "signed.*range")
    file = dicom(STORED, 16, **CT, WindowCenter=3000, WindowWidth=100)
    assert_refused(file, "window .* shows next to nothing")
    assert_shows(file, GREY, range=(-1024, 1016))


def test_a_dicom_lookup_table():
    table = item(LUTDescriptor=[256, 100, 12])
    table[0].add_new("LUTData", "US", widened(np.arange(256)[::-1], 12).tolist())
    assert_shows(dicom(GREY.astype("u2") + 100, VOILUTSequence=table), 255 - GREY)


@pytest.mark.parametrize("shape", [{}, {"PresentationLUTShape": "INVERSE"}])
def test_monochrome1_is_inverted_once(shape):
    file = dicom(widened(GREY, 12), PhotometricInterpretation="MONOCHROME1", **shape)
    assert "inverted" in assert_shows(file, 255 - GREY)
    assert_shows(file, 255 - GREY, range=(0, 4095))


def lossless_jpeg(values):
    space = "RGB" if values.ndim == 3 else None
    return imagecodecs.jpeg8_encode(
        values, lossless=True, bitspersample=12, colorspace=space, outcolorspace=space
    )


CODECS = {
    uid.ImplicitVRLittleEndian: lambda _: None,
    uid.DeflatedExplicitVRLittleEndian: lambda _: None,
    uid.RLELossless: lambda _: None,
    uid.JPEGLosslessSV1: lossless_jpeg,
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda values: imagecodecs.jpeg2k_encode(values, codecformat="j2k"),
}


@pytest.mark.parametrize("syntax", CODECS, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("levels", [GREY, RGB], ids=["grey", "RGB"])
def test_compressed_dicom(levels, syntax):
    values = widened(levels, 12)
    file = dicom(values, 12, syntax, CODECS[syntax](values))
    assert "declares 12 bits" in assert_shows(file, levels)


def test_the_limits_hold_before_any_pixel_is_decoded():
    values = widened(GREY, 12)
    huge = {"ImageWidth": 60_000, "ImageLength": 60_000}
    many_bands = {"ImageWidth": 8000, "ImageLength": 8000, "SamplesPerPixel": 500}
    tiled = tiff(values, tile=(32, 32), compression="zlib")
    for file in (
        retagged(tiff(values), **huge),
        retagged(tiff(widened(RGB, 12)), **many_bands),
        retagged(tiled, TileWidth=60_000, TileLength=60_000),
        dicom(values, Rows=60_000, Columns=60_000),
        dicom(values, syntax=uid.DeflatedExplicitVRLittleEndian, PixelData=bytes(65 << 20)),
    ):
        assert_refused(file, "limit|at most", Cause.TOO_LARGE)
    for syntax in (uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless):
        frame = CODECS[syntax](np.zeros((400, 500), "u2"))
        assert_refused(dicom(values, 12, syntax, frame), "500 × 400, more than its header")


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_an_invalid_image():
    values, random = widened(RGB, 16), np.random.default_rng(0)
    files = [png(values), tiff(values), tiff(values, compression="lzw"), ppm(values, 65535)]
    files += [dicom(values >> 4, 12, each, write(values >> 4)) for each, write in CODECS.items()]
    causes = set()
    for file in files:
        assert_refused(file[: len(file) // 2], "damaged|cut short")
        for _ in range(20):
            damaged = np.frombuffer(file, np.uint8).copy()
            damaged[random.integers(0, 700, 3)] = random.integers(0, 256, 3)
            try:
                imaging.decode(damaged.tobytes())
            except SaliqError as error:
                causes.add(error.cause)
    assert causes - {Cause.TOO_LARGE} == {Cause.INVALID_IMAGE}


def cut_out(blur):
    alpha = Image.new("L", (32, 24))
    ImageDraw.Draw(alpha).ellipse((5, 2, 26, 21), 255)
    return np.asarray(alpha.filter(ImageFilter.GaussianBlur(blur)))


@pytest.mark.parametrize("blur", [0, 1, 3])
def test_a_cut_out_is_put_on_white(blur):
    bands, cover = np.dstack([RGB, cut_out(blur)]), cut_out(blur)[:, :, None] / 255
    premultiplied = np.dstack([RGB * cover / 255, cover])
    for file in (
        png(bands),
        png(widened(bands, 16)),
        tiff(bands),
        tiff(premultiplied, extrasamples=["assocalpha"]),
        encode(Image.fromarray(bands), "WEBP", lossless=True),
    ):
        assert "transparency" in assert_shows(file, RGB * cover + 255 * (1 - cover), within=2)


def test_a_drawing_in_one_ink_may_have_any_alpha():
    assert_shows(png(np.dstack([0 * RGB, GREY // 2])), 255 - GREY // 2)


@pytest.mark.parametrize(
    ("band", "words"),
    [
        (OPAQUE // 4, "no pixel is opaque"),
        (OPAQUE * 0, "hides the whole picture"),
        (RGB[:, :, 1], "varies like a picture"),
        (np.vstack([RGB[:10, :, 1], OPAQUE[:7], 0 * OPAQUE[:7]]), "varies like a picture"),
    ],
    ids=["even", "zero", "textured", "with margins"],
)
def test_a_band_that_is_not_transparency_is_refused(band, words):
    bands = np.dstack([RGB, band])
    for file in (png(bands), tiff(bands), tiff(widened(bands, 16), planar=True)):
        assert_refused(file, f"fourth band .* {words}.*without it")
        assert imaging.decode(file, enough=64).size == (32, 24)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("planar", [False, True])
def test_unspecified_bands_are_left_out_and_noted(bits, planar):
    for levels, extra in [(RGB, 1), (RGB, 2), (GREY, 1)]:
        bands = np.dstack([levels, *[OPAQUE // 4] * extra])
        values = bands if bits == 8 else widened(bands, 16)
        file = tiff(values, planar, extrasamples=["unspecified"] * extra)
        assert f"has {extra} band" in assert_shows(file, levels)
    unnamed = tiff(RGB if bits == 8 else widened(RGB, 16), planar, photometric="minisblack")
    assert_refused(unnamed, "3 bands, and does not say which")


def test_masks_of_any_depth_keep_their_labels():
    inner = cut_out(0) > 0
    labels = inner * np.where(GREY > 99, 1, 3000)
    painted = np.dstack([OPAQUE, 0 * OPAQUE, 0 * OPAQUE, inner * np.uint8(100)])
    files = [png(inner.astype("u2")), png(labels.astype("u2")), png(painted)]
    for file in files + [tiff(inner.astype(kind)) for kind in ("i4", "f4")]:
        np.testing.assert_array_equal(np.asarray(read_mask(file)) > 0, inner)


def test_an_image_that_would_be_refused_can_still_be_shown():
    values = widened(GREY, 12)
    assert_shows(png(values), np.rint(values / 257), enough=64)
    assert_shows(tiff(GREY * 4.0 - 500), GREY, within=1, enough=64)


def test_an_ordinary_image_loads_none_of_the_other_decoders():
    program = (
        "import sys; from saliq import imaging; imaging.decode(sys.stdin.buffer.read()); "
        "print([name for name in ('pydicom', 'tifffile', 'imagecodecs') if name in sys.modules])"
    )
    run = subprocess.run([sys.executable, "-c", program], input=tiff(RGB), capture_output=True)
    assert run.stdout.strip() == b"[]"
