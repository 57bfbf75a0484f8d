"""An explanation: its request, its state and its result."""

from datetime import UTC, datetime
from typing import Literal, Self
from uuid import uuid4

from pydantic import BaseModel, Field, computed_field, model_validator

from saliq_schemas.base import Schema, omitted_if_none
from saliq_schemas.checks import Checks, SanityCheck, Trust
from saliq_schemas.errors import Problem
from saliq_schemas.evaluations import Evaluation
from saliq_schemas.models import ModelSpec, split_version, versioned
from saliq_schemas.naming import Naming
from saliq_schemas.plans import Plan
from saliq_schemas.tasks import Answer

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
Priority = Literal["interactive", "batch"]
Precision = Literal["tf32", "float16"]
MapKind = Literal["signed", "magnitude", "rank", "mask"]
"""The values of a `rank` map have only an order: their size and their sign mean nothing."""
ResultFile = Literal[
    "map.npy",
    "map.json",
    "arrays.npz",
    "heatmap.png",
    "overlay.png",
    "perturbed.png",
    "sanity.png",
    "record",
]

FILE_LINKS: dict[str, ResultFile] = {
    "map": "map.npy",
    "map_json": "map.json",
    "arrays": "arrays.npz",
    "heatmap": "heatmap.png",
    "overlay": "overlay.png",
    "perturbed": "perturbed.png",
    "sanity": "sanity.png",
    "record": "record",
}
THUMBNAIL = "thumbnail.jpg"


def now() -> datetime:
    return datetime.now(UTC)


class ExplanationRequest(Naming, Checks, Plan):
    model: str | None = Field(None, description="A model's id, or `ID@N` for its version N.")
    url: str | None = Field(None, description="A prediction URL, in place of a model.")
    spec: ModelSpec | None = Field(None, description="For the URL.")
    priority: Priority | None = Field(None, description="Interactive work goes first.")
    webhook: str | None = Field(None, max_length=2048, description="A URL to tell when it ends.")

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        named = [name for name in (self.model, self.url) if name is not None]
        if len(named) != 1 or (self.model and self.spec):
            raise ValueError("give either `model`, or `url` with its `spec`")
        return self


class Prediction(Schema):
    index: int | None = Field(description="Null if the endpoint knows its classes by label only.")
    label: str | None
    probability: float | None = Field(
        description="Null if a gate withholds it, or if the model is no classifier."
    )


class Region(Schema):
    """The box of the upright image that the map covers, in its pixels."""

    x: float
    y: float
    width: float
    height: float


class Result(Answer):
    target: Prediction
    contrast: Prediction | None
    top: list[Prediction] | None
    map_kind: MapKind = Field(description="What map.npy holds.")
    picture_kind: MapKind = Field(description="What the heatmap and the overlay show.")
    flat: bool = Field(description="The map has one value everywhere; the notes say why.")
    r_squared: float | None = Field(description="How linear the score is in the perturbation.")
    penalty: float | None = Field(description="The K that LEG-TV used.")
    perturbed_probability: float | None = Field(
        None, description="The target's in perturbed.png. Null through a gate."
    )
    perturbed_value: float | None = omitted_if_none(
        description="The same for the value, the similarity or the score of another task."
    )
    evaluation: Evaluation | None = Field(None, description="If the request asked for it.")
    trust: Trust | None = None
    outside: float | None = Field(None, description="The share of saliency outside `expected`.")
    outside_by: Literal["weight", "rank"] | None = omitted_if_none(
        description="How `outside` was measured. Without this, it counts positive values only."
    )
    sanity: SanityCheck | None = None
    gate_secret_id: str | None = Field(None, description="Names the secret behind a gate's draws.")
    notes: list[str]
    region: Region
    image_size: tuple[int, int] | None = Field(None, description="Upright: [width, height].")
    model_calls: int
    frames: int | None = omitted_if_none(description="How many frames LEG's mask basis ran.")
    device: str | None = Field(description="Null behind a URL.")
    precision: Precision | None = omitted_if_none(
        description="A GPU computed a float32 model in this coarser arithmetic."
    )
    timings: dict[str, float] = Field(description="Seconds for each stage.")


class Delivery(Schema):
    """How far the delivery of the webhook has got."""

    status: Literal["retrying", "delivered", "abandoned"]
    attempts: int
    detail: str = Field(description="What came of the last attempt.")


class Explanation(BaseModel):
    id: str = Field(default_factory=lambda: uuid4().hex)
    status: Status = "queued"
    progress: float = Field(0.0, description="From 0 to 1.")
    created_at: datetime = Field(default_factory=now)
    started_at: datetime | None = None
    finished_at: datetime | None = None
    key: str | None = omitted_if_none(description="The name of the key that asked for it.")
    model_version: int | None = Field(
        None, description="The version that it was given. Null for a URL."
    )
    request: ExplanationRequest
    result: Result | None = None
    error: Problem | None = None
    delivery: Delivery | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def name(self) -> str | None:
        return self.request.name

    @computed_field  # type: ignore[prop-decorator]
    @property
    def metadata(self) -> dict[str, str]:
        return self.request.metadata or {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def model(self) -> str:
        """The model that it was given: `ID@N`, or else as the request names it."""
        named = self.request.model or self.request.url or ""
        if self.model_version is None:
            return named
        return versioned(split_version(named)[0], self.model_version)

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def files(self) -> dict[str, ResultFile]:
        """These are the files that it has, by the names of their links."""
        if not self.result:
            return {}
        files = dict(FILE_LINKS)
        if self.request.method != "meaningful-perturbation":
            del files["perturbed"]
        if not self.request.sanity_check:
            del files["sanity"]
        return files

    @computed_field  # type: ignore[prop-decorator]
    @property
    def links(self) -> dict[str, str]:
        here = f"/v1/explanations/{self.id}"
        parts = {"events": "events", "cancel": "cancel"}
        parts |= {"thumbnail": THUMBNAIL, "preview": "preview.jpg", **self.files}
        if self.request.compare_to:
            parts["compare_to"] = "compare-to.jpg"
        if not self.ended:
            parts["preview_map"] = "preview-map"
        if self.result:
            parts |= {"image": "image", "view": "view", "figure": "figure.png"}
            parts |= {"report": "report.html", "bundle": "bundle.zip"}
        return {"self": here} | {name: f"{here}/{part}" for name, part in parts.items()}


class ExplanationPage(Schema):
    items: list[Explanation]
    next: str | None = Field(description="The path of the next, older page.")
