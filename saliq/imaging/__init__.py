"""Reading image files, and fitting them to a model's input.

The modules in here use these words:

    samples  The numbers that a file stores for its pixels, in any type.
    deep     Having samples of more than 8 bits, or signed or floating-point ones.
    scale    The two sample values that mean black and white. A request states it as `range`.
    levels   Pixel values from 0 to 255, to which all samples are converted.
    band     One channel of a file, such as red, alpha or infrared.
    upright  Turned as the file's orientation tag says, and at full size.
    view     The image as the model sees it. *Framing* is the resizing and cropping that makes it.
    region   The box of the upright image that the view covers.
"""

from saliq.imaging.decoding import check, decode, thumbnail
from saliq.imaging.samples import FIRST_FRAME
from saliq.imaging.writing import as_png, encode_png

__all__ = ["FIRST_FRAME", "as_png", "check", "decode", "encode_png", "thumbnail"]
