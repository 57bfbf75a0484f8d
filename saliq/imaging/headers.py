"""The size that a PNG or GIF file declares.

Pillow may fill a canvas of that size as soon as it opens an animation, so the limit comes first.
"""

from struct import unpack_from

PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
GIF_STARTS = b"GIF87a", b"GIF89a"
GIF_SCREEN_END = 13
GIF_EXTENSION, GIF_FRAME, GIF_END = b"!,;"


def declared_size(data: bytes) -> tuple[int, int] | None:
    """Return the width and the height, or None for another format or a header that is cut short."""
    if data.startswith(PNG_START) and len(data) >= len(PNG_START) + 8:
        width, height = unpack_from(">II", data, len(PNG_START))
        return width, height
    if data.startswith(GIF_STARTS) and len(data) >= GIF_SCREEN_END:
        return _gif_size(data)
    return None


def _gif_size(data: bytes) -> tuple[int, int]:
    """Return the screen's size, enlarged to hold a first frame that reaches beyond it."""
    width, height, flags = unpack_from("<HHB", data, 6)
    at = GIF_SCREEN_END
    if flags & 0x80:  # A table of colours follows the screen.
        at += 3 * 2 ** ((flags & 7) + 1)
    while at + 9 <= len(data) and data[at] != GIF_END:
        if data[at] == GIF_FRAME:
            left, top, frame_width, frame_height = unpack_from("<HHHH", data, at + 1)
            return max(width, left + frame_width), max(height, top + frame_height)
        if data[at] == GIF_EXTENSION:
            at += 2
            while at < len(data) and data[at]:  # Each block of it begins with its own length.
                at += 1 + data[at]
        at += 1
    return width, height
