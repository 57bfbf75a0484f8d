"""Reading and writing image files."""

from workers.images.decoding import check, decode
from workers.images.samples import FIRST_FRAME
from workers.images.writing import as_png, encode_png

__all__ = ["FIRST_FRAME", "as_png", "check", "decode", "encode_png"]
