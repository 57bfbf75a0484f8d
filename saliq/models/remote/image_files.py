"""Plain image endpoints, like TorchServe's and Hugging Face's: one PNG in, labelled scores out."""

from typing import Any

import orjson
from numpy.typing import NDArray

from saliq.imaging import encode_png
from saliq.models.remote.transport import Body, Reply
from saliq.models.remote.wire import Wire
from saliq_schemas.models import InputSpec

SCORE_KEYS = ("score", "probability", "confidence")


def encode(tensor: NDArray[Any], spec: InputSpec) -> tuple[Body, dict[str, str]]:
    (levels,) = tensor
    return [encode_png(levels)], {"content-type": "image/png"}


def decode(reply: Reply, spec: InputSpec) -> list[Any]:
    return [_listing(orjson.loads(reply.content))]


def _listing(value: Any) -> dict[str, float]:
    """Read {label: score} or [{"label", "score"}], perhaps wrapped in a list or `predictions`."""
    match value:
        case {"predictions": inner} | [dict() | list() as inner]:
            return _listing(inner)
        case {"label": label} if scores := [value[key] for key in SCORE_KEYS if key in value]:
            return {str(label): float(scores[0])}
        case [dict(), *_]:
            # Two classes may share a label, as ImageNet's cranes do. The higher score stands.
            highest: dict[str, float] = {}
            for entry in value:
                for label, score in _listing(entry).items():
                    highest[label] = max(score, highest.get(label, score))
            return highest
        case dict() if value and all(isinstance(score, int | float) for score in value.values()):
            return {label: float(score) for label, score in value.items()}
    raise ValueError(
        'scores are needed, not labels only: {"cat": 0.9} or [{"label": "cat", "score": 0.9}].'
    )


WIRE = Wire(r"/predictions/[^/]+(/[^/]+)?$", encode, decode)
