"""A spec from the config files that transformers and timm save with a model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from schemas import labels
from schemas.errors import invalid_fields
from schemas.models import ModelSpec
from schemas.text import parse_object
from workers.blackbox.model_files import CONFIG, LABELS, PROCESSOR
from workers.blackbox.probing import refuse
from workers.catalogue import imagenet_labels

RESAMPLE = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
"""Pillow's numbers."""
BY_SHORTER_SIDE = "bit", "clip", "convnext", "levit", "mobilenet", "mobilevit", "poolformer"
"""The image processors for which a lone number in `size` is not a square."""
BILINEAR = "vit", "mobilenet", "segformer"
"""Those whose `resample` is not bicubic by default."""

Fields = dict[str, Any]


def with_configs(
    stated: ModelSpec, paths: Mapping[str, Path], metadata: Mapping[str, str] = {}
) -> tuple[ModelSpec, bool]:
    """The spec, with what the files add to it; and whether they call the model multi-label.

    `stated` stays apart from the rest as `model_fields_set`.
    """
    config, processor = (
        parse_object(paths[name].read_bytes(), name) if name in paths else {}
        for name in (CONFIG, PROCESSOR)
    )
    own = {n: value for n, value in stated if n in stated.model_fields_set and value is not None}
    try:
        kinds = config.get("architectures") or []
        if kinds and not any("Classif" in kind for kind in kinds) and not stated.output:
            raise refuse(
                f"{CONFIG} says that this is a {kinds[0]}. An image classifier is needed; "
                "if it is one, give spec.output."
            )
        found = _timm(config) if "pretrained_cfg" in config else {}
        found |= _transformers(processor) if processor else {}
        found |= {"labels": config["id2label"]} if config.get("id2label") else {}
        for name in LABELS & paths.keys():
            found["labels"] = labels.from_file(paths[name].read_bytes())
        if "resize" in own:
            found.pop("crop", None)
        merged = ModelSpec.model_validate(found | own)
    except ValidationError as error:
        raise refuse(f"The config files give {invalid_fields(error.errors())}") from None
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise refuse(f"The config files cannot be read: {error!r}.") from None
    multilabel = config.get("problem_type") == "multi_label_classification"
    return ModelSpec.model_construct(set(own), **dict(merged)), multilabel


def _timm(config: Fields) -> Fields:
    data = config["pretrained_cfg"]
    if (mode := data.get("crop_mode", "center")) not in ("center", "squash"):
        raise ValueError(f"saliq has no crop_mode {mode}")
    names = config.get("label_names") or data.get("label_names")
    if not names and config.get("num_classes") == 1000 and "in1k" in data.get("tag", ""):
        names = imagenet_labels()
    return {
        "preprocess": {"mean": data["mean"], "std": data["std"]},
        "size": data["input_size"][1:],
        "resize": "center-crop" if mode == "center" else "stretch",
        "crop": min(1, data.get("crop_pct") or 0.875),
        "interpolation": data.get("interpolation", "bilinear"),
        "labels": names,
    }


def _transformers(processor: Fields) -> Fields:
    kind = processor.get("image_processor_type") or processor.get("feature_extractor_type") or "vit"
    if kind.lower().startswith("timmwrapper"):
        return _timm({"pretrained_cfg": processor["data_config"]})
    usual = 2 if kind.lower().startswith(BILINEAR) else 3
    found = {"interpolation": RESAMPLE[processor.get("resample", usual)], "crop_offset": "floor"}
    return found | _normalisation(processor) | _framing(processor, kind.lower())


def _normalisation(processor: Fields) -> Fields:
    mean, std = np.zeros(1), np.ones(1)
    if processor.get("do_normalize", "image_mean" in processor):
        if "image_mean" not in processor:
            return {}
        mean, std = np.atleast_1d(processor["image_mean"], processor["image_std"])
    if processor.get("include_top"):  # EfficientNet's divides once more.
        std = std * processor["image_std"]
    white = 255
    if processor.get("do_rescale", True):
        white = round(255 * processor.get("rescale_factor", 1 / 255), 6)
        mean = mean + bool(processor.get("rescale_offset"))
    rule = {"mean": (mean / white).tolist(), "std": (std / white).tolist()}
    return {"preprocess": rule | {"bgr": bool(processor.get("do_flip_channel_order"))}}


def _framing(processor: Fields, kind: str) -> Fields:
    size = processor.get("size")
    if size is None:
        return {}
    if isinstance(size, int) and kind.startswith(BY_SHORTER_SIDE):
        size = {"shortest_edge": size}
    edge = size.get("shortest_edge") if isinstance(size, dict) else None
    scaled = kept = _sides(edge or size)
    if kind.startswith("convnext") and scaled[0] >= 384:
        edge = None
    elif kind.startswith(("convnext", "levit", "poolformer")):
        share = processor.get("crop_pct") or 0.875
        scaled = [int(side / share) for side in scaled]
    if "crop_size" in processor and processor.get("do_center_crop", True):
        kept = _sides(processor["crop_size"])
    resize = "center-crop" if edge else "stretch"
    return {"size": kept, "resize": resize, "crop": min(1, kept[0] / scaled[0])}


def _sides(size: Any) -> list[int]:
    if isinstance(size, dict):
        return [size["height"], size["width"]]
    return [size, size] if isinstance(size, int) else list(size)
