"""Pillow's resizing, shared between the cores for a large photograph."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from PIL import Image

from saliq.machine import usable_cores

FEWEST_PIXELS = 4_000_000
"""A smaller image is not worth the threads."""


def resized(image: Image.Image, size: tuple[int, int], resampling: Image.Resampling) -> Image.Image:
    """Return exactly what `image.resize` does.

    Pillow first narrows each row by itself, which is nearly all the work. So bands of rows can be
    narrowed at the same time.
    """
    tall = image.height - size[1] > 2 * (image.width - size[0])  # Pillow shortens that first.
    if tall or image.width * image.height < FEWEST_PIXELS:
        return image.resize(size, resampling)
    bands = min(usable_cores(), image.height)
    narrow = Image.new(image.mode, (size[0], image.height))

    def narrow_band(rows: tuple[int, int]) -> None:
        top, bottom = rows
        band = image.resize((size[0], bottom - top), resampling, (0, top, image.width, bottom))
        narrow.paste(band, (0, top))

    edges = [image.height * number // bands for number in range(bands + 1)]
    with ThreadPoolExecutor(bands) as threads:
        list(threads.map(narrow_band, pairwise(edges)))
    return narrow.resize(size, resampling)
