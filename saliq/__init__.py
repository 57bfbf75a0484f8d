"""saliq shows which parts of an image made a model give its answer, from its outputs alone.

>>> import saliq
>>> explanation = saliq.explain("photo.jpg", "mobilenet-v3-small")
>>> explanation.plot()

Each name is loaded when it is first used, so importing saliq is quick and changes nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from saliq.api.audit import audit
    from saliq.api.compare import compare
    from saliq.api.explain import explain
    from saliq.api.explanation import Explanation
    from saliq.api.model import Model
    from saliq.api.verify import Verification, verify
    from saliq.audits.result import Audit
    from saliq.client import Client
    from saliq.comparisons.comparison import Comparison
    from saliq.previews import Preview
    from saliq_schemas.errors import (
        Conflict,
        InvalidRequest,
        ModelFailed,
        NotFound,
        SaliqError,
        TimedOut,
        Unauthorized,
        Unavailable,
        Unverified,
    )

__all__ = [
    "Audit",
    "Client",
    "Comparison",
    "Conflict",
    "Explanation",
    "InvalidRequest",
    "Model",
    "ModelFailed",
    "NotFound",
    "Preview",
    "SaliqError",
    "TimedOut",
    "Unauthorized",
    "Unavailable",
    "Unverified",
    "Verification",
    "audit",
    "compare",
    "explain",
    "verify",
]

_MODULES = {
    "Audit": "saliq.audits.result",
    "Client": "saliq.client",
    "Comparison": "saliq.comparisons.comparison",
    "Explanation": "saliq.api.explanation",
    "Model": "saliq.api.model",
    "Preview": "saliq.previews",
    "Verification": "saliq.api.verify",
    "audit": "saliq.api.audit",
    "compare": "saliq.api.compare",
    "explain": "saliq.api.explain",
    "verify": "saliq.api.verify",
}
"""Every other public name is an error."""

if not TYPE_CHECKING:  # Type checkers would otherwise accept any name.

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("saliq")
        if name not in __all__:
            raise AttributeError(f"module 'saliq' has no attribute {name!r}")
        return getattr(import_module(_MODULES.get(name, "saliq_schemas.errors")), name)


def __dir__() -> list[str]:
    return __all__
