"""The built-in models, described without loading them."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from saliq_schemas.models import FullSpec, Model, Reading


@dataclass(frozen=True)
class BuiltIn:
    repository: str
    architecture: str
    sha256: str


BUILT_IN = {
    "mobilenet-v3-small": BuiltIn(
        "timm/mobilenetv3_small_100.lamb_in1k",
        "mobilenet_v3_small",
        "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
    ),
    "resnet-18": BuiltIn(
        "timm/resnet18.a1_in1k",
        "resnet",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "resnet-50": BuiltIn(
        "timm/resnet50.a1_in1k",
        "resnet",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
}


def imagenet_labels() -> list[str]:
    return files(__package__).joinpath("imagenet_labels.txt").read_text("utf-8").splitlines()


@cache
def built_in_models() -> dict[str, Model]:
    labels = imagenet_labels()
    spec = FullSpec(
        preprocess="imagenet",
        size=(224, 224),
        channels=3,
        layout="nchw",
        dtype="float32",
        output="logits",
        classes=len(labels),
        reading=Reading(),
        labels=labels,
        input_name="image",
        output_name="logits",
    )
    return {
        name: Model(id=name, source="built-in", sha256=entry.sha256, revision=name, spec=spec)
        for name, entry in BUILT_IN.items()
    }
