"""The tests write HEIC files with Pillow. They register no reader, because saliq needs none."""

from PIL import Image
from pillow_heif.as_plugin import _save_heif

Image.register_save("HEIF", _save_heif)
