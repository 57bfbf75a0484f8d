"""Finding the class scores, or another task's outputs, in whatever a model returns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from saliq.arrays import Floats
from saliq.models.detectors.listings import as_columns
from saliq.models.interface import Outputs
from saliq.models.outputs import batch_scores
from saliq.models.probing import refuse
from saliq.models.readers import with_batch_axis
from saliq.perturbations.spaces import Array
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import ModelSpec

FIRST_OF_SEVERAL = (
    "The model returns several rows of numbers for an image, and the first was taken for its "
    "scores. State spec.output_name, one of {names}, to confirm or correct that."
)


def scores_from(output: Any, images: int, name: str | None) -> tuple[Floats, str | None]:
    """Return the scores, images × classes, and a sentence if it was assumed which they are.

    `output` is an array, lists or a tensor of any framework; or a tuple, a mapping or an object
    that holds one. `name` is spec.output_name.
    """
    output, assumption = part_with_scores(output, images, name)
    if hasattr(output, "detach"):  # A torch tensor may have a gradient, or lie on a GPU.
        output = output.detach().cpu().double()
    try:
        scores = np.asarray(output, np.float64)
    except (ValueError, TypeError):
        raise SaliqError(
            Cause.MODEL_FAILED,
            f"The model returned a {type(output).__name__} that is not an array of numbers. "
            "One row of class scores for each image is needed.",
        ) from None
    return batch_scores(scores, images), assumption


def part_with_scores(output: Any, images: int, name: str | None) -> tuple[Any, str | None]:
    """Find the scores as `scores_from` does, but leave them in the model's own type and device."""
    parts = _parts(output)
    if (name or "logits") in parts:
        return parts[name or "logits"], None
    names = [key for key, part in parts.items() if _is_a_row_each(part, images)]
    if not names:
        return output, None
    if name or (len(names) > 1 and isinstance(output, Mapping)):
        raise refuse(f"Give spec.output_name: one of {names[:20]}.")
    assumption = FIRST_OF_SEVERAL.format(names=names[:20]) if len(names) > 1 else None
    return parts[names[0]], assumption


def in_memory(part: Any) -> Array:
    """Return a tensor of any framework, or nested lists, as an array of our own.

    A model may write its next output in the same place, so this copies.
    """
    if hasattr(part, "detach"):
        part = part.detach().cpu()
        part = part.float() if part.is_floating_point() and part.itemsize < 4 else part
    return np.asarray(part).copy()


def outputs_from(
    output: Any, images: int, name: str | None, convert: Callable[[Any], Array] = in_memory
) -> Outputs:
    """Return all that the model gave for another task, or only the output called `name`.

    `output` is as for `scores_from`. A list has an entry for each image, which may be a mapping.
    """
    if isinstance(output, list):
        output = [as_columns(each) for each in output]
    if isinstance(output, list) and output and all(isinstance(e, Mapping) for e in output):
        parts = {str(key): [each.get(key) for each in output] for key in output[0]}
    else:
        parts = ({} if isinstance(output, list) else _parts(output)) or {"": output}
    if name and list(parts) != [""]:
        if name not in parts:
            raise refuse(f"Give spec.output_name: one of {list(parts)[:20]}.")
        parts = {name: parts[name]}
    found = {key: _as_arrays(part, convert) for key, part in parts.items()}
    if not (usable := {key: each for key, each in found.items() if each is not None}):
        raise SaliqError(
            Cause.MODEL_FAILED, f"The model returned a {type(output).__name__} with no array in it."
        )
    return {key: with_batch_axis(key, each, images) for key, each in usable.items()}


def the_output(outputs: Outputs, spec: ModelSpec) -> Array:
    """Return the one output that a task chose when the spec was completed."""
    return outputs[spec.output_name or ""] if len(outputs) > 1 else next(iter(outputs.values()))


def _as_arrays(part: Any, convert: Callable[[Any], Array]) -> Array:
    """Return an array, or a list of them if their shapes differ. Anything else gives None."""
    if not isinstance(part, list):
        return convert(part) if hasattr(part, "shape") or isinstance(part, int | float) else None
    try:
        entries = [convert(each) for each in part]
    except (ValueError, TypeError):
        return None
    if not entries or any(each.dtype == object for each in entries):
        return None
    even = len({each.shape for each in entries}) == 1 and isinstance(entries[0], np.ndarray)
    return np.stack(entries) if even else entries


def _parts(output: Any) -> dict[str, Any]:
    """Return the parts of a compound output by their names. Those of a tuple are "0", "1", …."""
    if isinstance(output, Mapping):
        return {str(key): part for key, part in output.items()}
    if hasattr(output, "_asdict"):
        return dict(output._asdict())
    if hasattr(output, "logits"):
        return {"logits": output.logits}
    if isinstance(output, tuple | list):
        return {str(index): part for index, part in enumerate(output)}
    return {}


def _is_a_row_each(part: Any, images: int) -> bool:
    shape: tuple[int, ...] = getattr(part, "shape", ())
    wide_axes = sum(length > 1 for length in shape[1:])
    return len(shape) >= 2 and shape[0] == images and wide_axes <= 1
