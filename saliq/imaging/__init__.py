"""Reading and writing image files."""

from saliq.imaging.decoding import check, decode, thumbnail
from saliq.imaging.samples import FIRST_FRAME
from saliq.imaging.writing import as_png, encode_png

__all__ = ["FIRST_FRAME", "as_png", "check", "decode", "encode_png", "thumbnail"]
