"""Questions about PyTorch that are answered without importing it."""

import sys
from importlib.util import find_spec

from saliq.models.probing import refuse

PACKAGES = "torch", "torchvision", "transformers", "timm", "onnxscript"
"""The packages of the `torch` extra."""


def is_module(model: object) -> bool:
    """Return whether this is a `torch.nn.Module`. Whoever made one has imported torch."""
    layers = sys.modules.get("torch.nn")
    return layers is not None and isinstance(model, layers.Module)


def require_packages(*names: str) -> None:
    """Refuse a checkpoint, with the command that installs the extra, if a package is missing."""
    if missing := [name for name in names if find_spec(name) is None]:
        raise refuse(
            f"This model has PyTorch weights and no .onnx file, and {missing[0]} is not installed "
            "where saliq loads it (in a service, on the workers). Install saliq's torch extra "
            f"there: pip install {' '.join(PACKAGES)}"
        )
