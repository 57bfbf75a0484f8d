"""saliq shows which parts of an image made a model give its answer, from its outputs alone.

>>> import saliq
>>> explanation = saliq.explain("photo.jpg", "mobilenet-v3-small")
>>> explanation.plot()

Each name is loaded when it is first used, so importing saliq is quick and changes nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from saliq.api.explain import explain
    from saliq.api.explanation import Explanation
    from saliq.api.model import Model
    from saliq_schemas.errors import SaliqError

__all__ = ["Explanation", "Model", "SaliqError", "explain"]

_MODULES = {
    "Explanation": "saliq.api.explanation",
    "Model": "saliq.api.model",
    "SaliqError": "saliq_schemas.errors",
    "explain": "saliq.api.explain",
}

if not TYPE_CHECKING:  # Type checkers would otherwise accept any name.

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("saliq")
        if name not in _MODULES:
            raise AttributeError(f"module 'saliq' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
