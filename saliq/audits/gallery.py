"""The report's picture of each image. All lie in the report itself, so that it is one file."""

import json
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from saliq.checks.expected_region import read_mask
from saliq.rendering import pictures
from saliq.stored_maps import Read
from saliq.targets.outlines import outline
from saliq_schemas.errors import SaliqError
from saliq_schemas.records import Provenance
from saliq_schemas.text import from_base64

LARGEST, SMALLEST = 512, 128
AT_FULL_SIZE = 500
"""A report with more pictures than this has smaller ones, so that its size stays about the same."""
MASK_SIDE = 128


def side_for(count: int) -> int:
    return int(np.clip(LARGEST * np.sqrt(AT_FULL_SIZE / max(1, count)), SMALLEST, LARGEST))


def entry(record_sha256: str, facts: Provenance, read: Read, side: int) -> bytes:
    """Return the element from which the report's script draws one map, with its region.

    It holds only numbers and base64, so nothing in it needs escaping.
    """
    size, expected = facts.result.image_size, facts.checks.expected
    fields: dict[str, Any] = {"size": size}
    try:
        overlay = Image.open(BytesIO(read("overlay.png")))
        fields["reduced"] = side < min(LARGEST, max(overlay.size))
        overlay.thumbnail((side, side), Image.Resampling.BILINEAR)
        overlay.save(file := BytesIO(), "WEBP", quality=75, method=0)
        fields["picture"] = pictures.data_url(file.getvalue(), "webp")
    except (OSError, SyntaxError):  # Pillow raises either for a damaged PNG.
        pass
    if expected and size:
        fields["boxes"] = expected.boxes
        with suppress(SaliqError):  # The record's mask is one that saliq refuses to read.
            fields["outline"] = _outline(expected.mask, size) if expected.mask else []
    text = json.dumps(fields, separators=(",", ":"))
    return f'<script type="application/json" id="map-{record_sha256}">{text}</script>\n'.encode()


def _outline(mask: str, size: tuple[int, int]) -> list[list[list[float]]]:
    """Return the mask's edges as paths in the image's pixels."""
    picture = read_mask(from_base64(mask, "mask"))
    picture.thumbnail((MASK_SIDE, MASK_SIDE), Image.Resampling.BOX)
    scale = np.divide(size, picture.size)
    return [(scale * path).round(1).tolist() for path in outline(np.asarray(picture) > 127)]
