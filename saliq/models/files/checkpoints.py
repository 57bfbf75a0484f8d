"""What the config.json of a transformers or timm checkpoint says about its kind of model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from saliq.models.files.findings import Fields
from saliq.models.files.names import CONFIG
from saliq.models.probing import refuse
from saliq_schemas.models import ModelSpec
from saliq_schemas.text import parse_object

Framework = Literal["transformers", "timm"]
NEEDED = "An image classifier is needed."


def classifier_config(configs: Mapping[str, Path], spec: ModelSpec) -> tuple[Framework, Fields]:
    """Return the checkpoint's framework and config, unless it is no classifier that saliq loads.

    This needs neither the weights nor PyTorch.
    """
    if CONFIG not in configs:
        raise refuse(
            f"There is no {CONFIG} beside the weights, so saliq cannot tell which network they "
            "belong to. Give the folder that transformers or timm saved, or an ONNX file."
        )
    config = parse_object(configs[CONFIG].read_bytes(), CONFIG)
    kinds = config.get("architectures")
    if isinstance(kinds, list) and kinds:
        _require_transformers_classifier(str(kinds[0]), config, spec)
        return "transformers", config
    if not isinstance(config.get("architecture"), str):
        raise refuse(f"{CONFIG} names no architecture of transformers or timm. {NEEDED}")
    if config.get("num_classes") == 0:
        raise refuse(f"{CONFIG} says that this model has no classes: it gives features. {NEEDED}")
    return "timm", config


def _require_transformers_classifier(kind: str, config: Fields, spec: ModelSpec) -> None:
    if "ForImageClassification" not in kind:
        raise refuse(f"{CONFIG} says that this is a {kind[:100]}. {NEEDED}")
    if config.get("problem_type") == "regression" and not spec.output:
        raise refuse(
            f"{CONFIG} says that this model is a regression. {NEEDED} If it is one, give "
            "spec.output."
        )
    if config.get("auto_map"):
        raise refuse(
            f"{CONFIG} names Python code of the model's own, which saliq never runs. If you trust "
            "it, load the model yourself, and pass the module to saliq.explain or export it."
        )
    if config.get("quantization_config"):
        raise refuse(
            "saliq does not load quantised checkpoints. Load the model yourself, and pass the "
            "module to saliq.explain or export it to ONNX."
        )
