"""What a prediction protocol is: an encode function, a decode function, and perhaps metadata."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import NDArray

from saliq.models.remote.transport import Body, Reply
from saliq_schemas.models import InputSpec

Value = TypeVar("Value")


@dataclass(frozen=True)
class Declared:
    """An input, as a server's metadata has it. None stands for a free dimension."""

    name: str
    shape: list[int | None]
    dtype: str


@dataclass(frozen=True)
class Wire:
    path: str
    """This pattern finds the URL paths that plainly belong to this protocol."""
    encode: Callable[[NDArray[Any], InputSpec], tuple[Body, dict[str, str]]]
    decode: Callable[[Reply, InputSpec], list[Any]]
    """It returns each image's scores, or a dict from label to score. It may raise on nonsense."""
    metadata_path: Callable[[str], str] | None = None
    read_metadata: Callable[[Any], list[Declared]] = lambda _: []


def chosen_output(outputs: Mapping[str, Value], spec: InputSpec) -> Value:
    if spec.output_name is None and len(outputs) == 1:
        return next(iter(outputs.values()))
    if spec.output_name is not None and spec.output_name in outputs:
        return outputs[spec.output_name]
    raise ValueError(
        f"give spec.output_name, the one of {list(outputs)[:9]} that holds the scores."
    )


def dimensions(sizes: list[Any]) -> list[int | None]:
    return [int(size) if int(size) > 0 else None for size in sizes]
