"""Completing the spec of a model that is not a classifier, in whatever form it comes."""

from collections.abc import Callable

from saliq.models import repeats
from saliq.models.interface import Outputs
from saliq.models.probing import refuse
from saliq.models.readers import same_outputs, sliced
from saliq.targets.table import task_of
from saliq_schemas.models import FullSpec, InputSpec


def completed(spec: InputSpec, outputs: Outputs, bits: int = 24) -> FullSpec:
    """Let the spec's task judge the test images' outputs. The model computes with `bits` bits."""
    complete = task_of(spec).complete
    assert complete
    full = complete(spec, outputs)
    if full.reading:
        full.reading.bits = min(full.reading.bits, bits)
    return full


def depends_on_batch(together: Outputs, first_alone: Callable[[], Outputs], bits: int) -> bool:
    """Say whether the first test image gets other outputs alone than in a batch.

    A model that answers at random is refused.
    """
    slack, alone = max(5e-3, 16 * 2.0**-bits), first_alone()
    if same_outputs(alone, sliced(together, slice(1)), slack):
        return False
    if not same_outputs(alone, first_alone(), slack):
        raise refuse(repeats.RANDOM)
    return True
