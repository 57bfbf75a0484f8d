"""The settings of an image processor that saliq's table lacks, from the installed transformers."""

from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from saliq.imaging import framing
from saliq.models.files.configs import UNREADABLE
from saliq.models.files.findings import Fields, Findings
from saliq.models.files.processors import DEFAULTS, class_name, from_processor, known_class
from saliq.models.input_shapes import input_spec
from saliq.models.preprocessing import space_of
from saliq_schemas.models import ModelSpec

SHAPES = (375, 500), (640, 427)
"""The heights and widths of the test images."""


def from_installed_processor(processor: Fields, config: Fields) -> Findings:
    """Return what the table says, or else the settings that reproduce the real processor.

    The real one fills in its defaults. They are read as each known class would read them, and a
    reading counts only if it gives the real processor's tensors for test images.
    """
    found = from_processor(processor, config)
    if known_class(processor, config) or "auto_map" in processor:
        return found
    with suppress(*UNREADABLE, ImportError):  # The doubts then ask the owner.
        real = _installed(processor, config)
        settings = {key: value for key, value in real.to_dict().items() if value is not None}
        for kind in DEFAULTS:
            with suppress(*UNREADABLE):
                named = settings | {"image_processor_type": f"{kind}ImageProcessor"}
                reading = from_processor(named, config)
                if not reading.doubts and _reproduces(reading, real):
                    return reading
    return found


def _installed(processor: Fields, config: Fields) -> Any:
    """Return the processor in its form for Pillow, whose resizing saliq shares."""
    import transformers
    from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES

    if name := class_name(processor, config):
        name = f"{name}ImageProcessorPil"
    else:
        name = IMAGE_PROCESSOR_MAPPING_NAMES[config["model_type"]]["pil"]
    return getattr(transformers, name).from_dict(dict(processor))


def _reproduces(reading: Findings, real: Any) -> bool:
    stated = ModelSpec(layout="nchw", **reading.fields)
    if stated.size is None:
        return False
    spec, rng = input_spec(stated, [None] * 4, "float32"), np.random.default_rng(0)
    for shape in SHAPES:
        image = Image.fromarray(rng.integers(0, 256, (*shape, 3), np.uint8))
        ours = space_of(spec).place(framing.fit(image, spec)[0])
        theirs = real(image, return_tensors="np")["pixel_values"][0]
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, atol=1e-4):
            return False
    return True
