"""A model, and the spec that says how to feed it and how to read it."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from saliq_schemas.base import Schema, omitted_if_none, refused_with
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.labels import in_order
from saliq_schemas.limits import MAX_INPUT_SIDE
from saliq_schemas.tasks import Decoder, TaskName, task_field

ModelId = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"),
    refused_with(
        "use up to 128 letters, digits, dots, dashes and underscores, with no spaces, "
        "and begin with a letter or a digit"
    ),
]
Side = Annotated[int, Field(ge=1, le=MAX_INPUT_SIDE)]
Size = Annotated[
    tuple[Side, Side], refused_with(f"give [height, width], each from 1 to {MAX_INPUT_SIDE:,}")
]
Preset = Literal["imagenet", "unit", "signed", "raw", "caffe"]
Layout = Literal["nchw", "nhwc", "nhw"]
Interpolation = Literal["bicubic", "bilinear", "nearest", "lanczos", "opencv-linear"]
Dtype = Literal["float32", "float16", "float64", "uint8", "int8"]
Output = Literal[
    "logits", "probabilities", "multilabel-logits", "multilabel-probabilities", "values"
]
ProtocolName = Literal["kserve-v2", "kserve-v1", "tf-serving", "mlflow", "image", "gate"]
Labels = Annotated[
    list[str],
    BeforeValidator(in_order, json_schema_input_type=list[str] | dict[str, str | int | list[str]]),
]
HubName = Annotated[
    str,
    Field(max_length=300, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*/[A-Za-z0-9_.-]+(@[!-~]+)?$"),
    refused_with("give the repository as OWNER/NAME, or as OWNER/NAME@REVISION"),
]
HeaderName = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9_-]+$"),
    refused_with("a header's name has only letters, digits, dashes and underscores"),
]
HeaderValue = Annotated[
    str,
    Field(pattern=r"^[!-~]([ -~]*[!-~])?$"),
    refused_with("a header's value is one line of ASCII text, with no space at either end"),
]


def versioned(model_id: str, version: int) -> str:
    return f"{model_id}@{version}"


def split_version(name: str) -> tuple[str, int | None]:
    """Return the id and the version in `ID@N`. Any other text is an id without a version."""
    found = re.fullmatch(r"(.*)@([1-9][0-9]{0,8})", name)
    return (found[1], int(found[2])) if found else (name, None)


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("give [low, high], with low below high")
    return ends


SampleRange = Annotated[tuple[float, float], AfterValidator(_rising)]
RANGE_HELP = "[low, high]: the samples that mean black and white, in images of over 8 bits."


class Normalisation(Schema):
    """The model takes (pixel − mean) / std, with pixels in 0..1. One value, or one a channel."""

    mean: list[float] = Field(min_length=1, max_length=3)
    std: list[Annotated[float, Field(gt=0)]] = Field(min_length=1, max_length=3)
    bgr: bool = Field(False, description="The channels are then put in the order blue, green, red.")

    @model_validator(mode="after")
    def _in_unit_range(self) -> Self:
        if max(self.mean + self.std) > 1:
            raise ValueError("mean and std are for pixels in 0..1: divide yours by 255")
        return self


class Quantization(Schema):
    """An integer q in the model's input stands for the value (q − zero_point) · scale."""

    scale: float = Field(gt=0)
    zero_point: int = Field(0, ge=-128, le=255)


class Framing(Schema):
    """How an image is brought to the size of the model's input."""

    resize: Literal["stretch", "center-crop", "letterbox", "shorter-side"] = "stretch"
    crop: float = Field(1, ge=0.25, le=1, description="The central share of a side that is kept.")
    crop_offset: Literal["round", "floor"] = Field(
        "round", description="torchvision and timm round it; transformers takes the floor."
    )
    size_step: int | None = omitted_if_none(
        ge=1, le=256, description="For an input of free size, whose sides are multiples of this."
    )
    interpolation: Interpolation = "bicubic"
    range: SampleRange | None = omitted_if_none(description=RANGE_HELP)

    @property
    def follows_image(self) -> bool:
        """Say whether the model's view keeps each image's proportions, and so differs in size."""
        return self.resize in ("letterbox", "shorter-side")


class InputTensor(Schema):
    """How a batch of framed images becomes the model's input."""

    preprocess: Preset | Normalisation | None = None
    size: Size | None = Field(None, description="[height, width]")
    channels: Literal[1, 3] | None = None
    layout: Layout | None = None
    dtype: Dtype | None = None
    quantization: Quantization | None = omitted_if_none(description="For an input of integers.")
    flat: bool | None = omitted_if_none(description="Each image is sent as one row of numbers.")
    batch_axis: bool | None = omitted_if_none(description="False for a model of one bare image.")
    fixed_batch: int | None = Field(None, ge=1, le=1024)

    @model_validator(mode="before")
    @classmethod
    def _nest_mean_and_std(cls, data: Any) -> Any:
        if isinstance(data, dict) and "preprocess" not in data and {"mean", "std"} <= data.keys():
            data = dict(data)
            data["preprocess"] = {"mean": data.pop("mean"), "std": data.pop("std")}
        return data


class OutputScores(Schema):
    """What the numbers that the model returns stand for."""

    output: Output | None = None
    score_scale: float | None = omitted_if_none(
        gt=0, description="The score that stands for a probability of 1: 100 for percentages."
    )
    labels: Labels | None = None
    task: TaskName = task_field()
    decoder: Decoder | None = omitted_if_none(description="How the outputs are laid out.")
    threshold: float | None = omitted_if_none(
        ge=0, lt=1, description="A detector's boxes count as detections if they score more."
    )

    @property
    def classifies(self) -> bool:
        return self.task == "classification"


class PartNames(Schema):
    """Which file, input and output are meant, where a model has several."""

    file: str | None = Field(None, description="Which ONNX file, where there are several.")
    input_name: str | None = None
    output_name: str | None = None


class UrlSettings(Schema):
    """How a prediction URL is called, and what its replies leave out."""

    protocol: ProtocolName | None = None
    headers: dict[HeaderName, HeaderValue] = Field(
        {}, exclude=True, repr=False, json_schema_extra={"writeOnly": True}
    )
    binary: bool | None = Field(None, description="Whether kserve-v2 tensors travel as bytes.")
    max_batch: int | None = Field(None, ge=1, le=1024, description="Images a request.")
    concurrency: int | None = Field(None, ge=1, le=64, description="Requests at once. Default 4.")
    rate: float | None = Field(None, ge=0.01, description="Requests a second.")
    timeout: float | None = Field(None, gt=0, le=600, description="Seconds a request. Default 30.")
    decimals: int | None = Field(None, ge=0, le=12, description="To which scores are rounded.")
    top_k: int | None = Field(None, ge=1, description="The classes that a cut-off reply lists.")

    def require_local(self, but: str = "") -> None:
        """Refuse any of these settings that is stated, except for the one called `but`."""
        for name in URL_FIELDS:
            if name != but and getattr(self, name) not in (None, {}):
                raise SaliqError(Cause.INVALID_REQUEST, f"spec.{name}: only a URL takes this.")

    @property
    def request_limit(self) -> int:
        return self.concurrency or 4

    @property
    def request_timeout(self) -> float:
        return self.timeout or 30


URL_FIELDS = tuple(UrlSettings.model_fields)


# pydantic puts the fields of the last base first. Their order must not change, because digests of
# a spec's JSON seed a gate's draws and let an audit resume.
class ModelSpec(UrlSettings, PartNames, OutputScores, InputTensor, Framing):
    """What the owner states. Whatever is left out is read from the model."""


class InputSpec(ModelSpec):
    """A spec that says enough to build the model's input."""

    preprocess: Preset | Normalisation
    size: Size
    channels: Literal[1, 3]
    layout: Layout
    dtype: Dtype

    @property
    def eight_bit(self) -> bool:
        return self.dtype in ("uint8", "int8")


class Reading(Schema):
    """What saliq found out about a model's scores when it tried the model."""

    logits_from: str | None = Field(
        None, description="The ONNX tensor that is read in place of a final softmax or sigmoid."
    )
    step: float = Field(0, ge=0, description="The spacing of quantised or rounded scores, or 0.")
    bits: int = Field(24, description="The scores' significant bits: 11 for float16.")
    assumption: str | None = Field(None, description="What was taken on trust. Results repeat it.")


class FullSpec(InputSpec):
    """A spec that has been checked against the running model."""

    output: Output
    classes: int | None = Field(
        description="For a regression, its outputs. Null for an embedding, or if the endpoint "
        "lists only its top few."
    )
    reading: Reading | None = omitted_if_none(description="Absent from a spec of saliq 0.1.0.")

    @property
    def keeps_labels(self) -> bool:
        """Say whether only the far side can tell which class a name stands for."""
        return self.protocol in ("gate", "image") and self.labels is None

    def stated(self) -> ModelSpec:
        """Return the spec that a request would give to get this one."""
        assumed = {"output"} if self.reading and self.reading.assumption else set()
        return ModelSpec(**self.model_dump(exclude={"classes", "reading", *assumed}))

    def checked(self) -> ModelSpec:
        """Return the spec with which to open a registered model.

        saliq 0.1.0 guessed the kind of output and did not measure its resolution, so a model that
        it registered is tried again. It never guessed multi-label logits, and a gate reads its own.
        """
        if self.reading or self.protocol == "gate":
            return self
        guessed = set() if self.output.startswith("multilabel") else {"output"}
        return ModelSpec(**self.model_dump(exclude={"classes", *guessed}))

    def identity(self) -> str:
        """Return text that is the same for the same model and settings, in every release."""
        return self.model_dump_json(exclude={"reading"})


class VersionUpload(Schema):
    url: str | None = Field(None, description="A prediction URL, in place of files.")
    hub: HubName | None = Field(None, description="A Hugging Face repository, in place of files.")
    spec: ModelSpec = ModelSpec()


class ModelUpload(VersionUpload):
    id: ModelId


class Credentials(Schema):
    """What replaces a registered URL's credentials. A field that is left out stays as it is."""

    url: str | None = Field(
        None, repr=False, description="The same URL, with another user, password or query."
    )
    headers: dict[HeaderName, HeaderValue] | None = Field(
        None, repr=False, description="All of them, as in `spec.headers`."
    )

    @model_validator(mode="after")
    def _something(self) -> Self:
        if self.url is None and self.headers is None:
            raise ValueError("give `url`, `headers` or both")
        return self


class ModelSummary(Schema):
    id: str
    version: int = Field(1, description="Counted from 1. An id never has the same number twice.")
    source: Literal["built-in", "upload", "hub", "url"]
    sha256: str | None = Field(None, description="Of the ONNX files, or the built-in weights.")
    hub: str | None = Field(None, description="The repository and its commit.")
    url: str | None = Field(None, description="Without its credentials and its query.")
    created_at: datetime | None = None


class Model(ModelSummary):
    revision: str = Field(description="Differs for each version of each model.")
    spec: FullSpec
    data_files: list[str] = Field([], description="Those that hold the graph's external weights.")


class ServedModel(Model):
    """A model with the two fields that KServe's callers look for."""

    name: str = Field(description="The same as `id`.")
    ready: bool = Field(description="Whether a worker is there to run it.")


class ModelList(Schema):
    items: list[ModelSummary]
