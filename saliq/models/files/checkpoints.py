"""What the config.json of a transformers or timm checkpoint says about its kind of model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from saliq.models.files.findings import Fields
from saliq.models.files.names import CONFIG
from saliq.models.outputs import state_task
from saliq.models.probing import refuse
from saliq_schemas.models import ModelSpec
from saliq_schemas.text import parse_object

Framework = Literal["transformers", "timm"]
NEEDED = "An image classifier is needed."
OTHER_TASKS = {
    "embedding": ("Model", "ModelWithProjection"),
    "detection": ("ForObjectDetection",),
    "segmentation": ("ForSemanticSegmentation",),
}
"""The names of transformers' classes for each task have these endings."""


def task_of_class(kind: str) -> str | None:
    return next((task for task, endings in OTHER_TASKS.items() if kind.endswith(endings)), None)


def what_it_is(kind: str) -> str:
    """Say that the config names a class that is no classifier, and which task it may have."""
    task = task_of_class(kind)
    advice = f"If it is for image {task}, {state_task(task)}. Otherwise an" if task else "An"
    return f"{CONFIG} says that this is a {kind[:100]}. {advice} image classifier is needed."


def classifier_config(configs: Mapping[str, Path], spec: ModelSpec) -> tuple[Framework, Fields]:
    """Return the checkpoint's framework and config, unless saliq cannot load it for the task.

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
    if config.get("num_classes") != 0:
        _require_head(spec)
    elif spec.task != "embedding":
        raise refuse(
            f"{CONFIG} says that this model has no classes: it gives features. "
            f"To explain those, {state_task('embedding')}."
        )
    return "timm", config


def _require_head(spec: ModelSpec) -> None:
    if spec.task in OTHER_TASKS:
        raise refuse(
            f"{CONFIG} says that this model ends in a score for each class, so it cannot serve for "
            f"{spec.task}. Load the part that you need yourself, and pass the module or export it."
        )


def _require_transformers_classifier(kind: str, config: Fields, spec: ModelSpec) -> None:
    task = task_of_class(kind)
    if "ForImageClassification" in kind:
        _require_head(spec)
    elif task != spec.task and not (task == "detection" and spec.classifies):
        raise refuse(what_it_is(kind))
    if config.get("problem_type") == "regression" and spec.classifies and not spec.output:
        raise refuse(
            f"{CONFIG} says that this model is a regression, so {state_task('regression')}. "
            "If it is a classifier, give spec.output."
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
