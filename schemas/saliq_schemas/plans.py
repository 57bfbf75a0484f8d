"""What to measure: the method, its options and the budget."""

from hashlib import sha256
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, cast

from pydantic import (
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    ValidationInfo,
    field_validator,
)

from saliq_schemas.base import Schema, omitted_if_none, refused_with
from saliq_schemas.checks import Box
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.limits import MAX_BUDGET, MAX_GRID_SIDE, MAX_PENALTIES
from saliq_schemas.models import RANGE_HELP, SampleRange

Score = Literal["log-odds", "probability", "value"]
"""A classifier has the first two. Any other model has `value`: the number of its task."""
Reference = Literal["mean", "noise", "blur", "black"]
GridSide = Annotated[StrictInt, Field(ge=1, le=MAX_GRID_SIDE)]
Grid = Annotated[
    tuple[GridSide, GridSide], refused_with(f"give [rows, columns], each from 1 to {MAX_GRID_SIDE}")
]
Penalty = Annotated[StrictFloat, Field(ge=0, le=1)] | Literal["auto"]
PenaltyPath = Annotated[list[Penalty], Field(min_length=1, max_length=MAX_PENALTIES)]
Penalties = Annotated[
    Penalty | PenaltyPath,
    refused_with(f'give a number from 0 to 1, "auto", or a list of up to {MAX_PENALTIES} of these'),
]


class Options(Schema):
    """What every method takes."""

    grid: Grid | None = Field(None, description="[rows, columns]")
    score: Score = "log-odds"

    @property
    def shape(self) -> tuple[int, int]:
        """This is the grid, once the plan is complete."""
        return self.grid or (0, 0)

    @property
    def cells(self) -> int:
        return self.shape[0] * self.shape[1]


class ReferenceOptions(Options):
    reference: Reference = Field("black", description="What replaces a masked pixel.")


class SegmentOptions(ReferenceOptions):
    reference: Reference = "mean"
    superpixels: StrictBool = Field(
        True, description="Bend the grid's cells along the image's edges."
    )


class MaskOptions(ReferenceOptions):
    score: Literal["log-odds", "value"] = "log-odds"
    reference: Reference = "blur"
    game: Literal["deletion", "preservation"] = "deletion"
    l1: StrictFloat = Field(1e-4, ge=0, le=1e3, description="λ₁, on the mask's area.")
    tv: StrictFloat = Field(1e-2, ge=0, le=1e3, description="λ₂, on the mask's slopes.")
    beta: StrictFloat = Field(3, ge=1, le=8, description="β, the power of the slopes.")
    shift: StrictInt | None = Field(
        None, ge=0, le=64, description="The range of the random shift, in pixels."
    )


class LegOptions(Options):
    basis: Literal["mask", "pixel"] = "mask"
    sigma: StrictFloat | None = Field(None, ge=1e-6, le=1)
    depths: dict[Reference, Annotated[StrictFloat, Field(ge=0, le=1)]] | None = Field(
        None, min_length=1, description="The mask basis's references, each with its α."
    )
    design: Literal["orthogonal", "iid"] = "orthogonal"
    superpixels: StrictBool | None = omitted_if_none(
        description="Bend the mask basis's cells along the image's edges. "
        "Default: yes, unless `grid` is given."
    )
    until_settled: StrictBool | None = omitted_if_none(
        description="Stop before the budget is spent once the mask basis's errors are small."
    )
    penalty: Penalties | None = Field(
        None, description="LEG-TV's K, or `auto`, or a list of these: the first makes the map."
    )


OPTIONS: dict[str, type[Options]] = {
    "leg-tv": LegOptions,
    "leg": LegOptions,
    "key-mask": Options,
    "meaningful-perturbation": MaskOptions,
    "rise": ReferenceOptions,
    "lime": SegmentOptions,
    "kernel-shap": SegmentOptions,
}
"""This is the one list of methods and their options. `saliq.methods` has a module for each."""
if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[tuple(OPTIONS)]
Kind = TypeVar("Kind", bound=Options)


def digest_of(file: bytes | None) -> str | None:
    """Return what stands for a second image in a plan."""
    return None if file is None else sha256(file).hexdigest()


class Plan(Schema):
    method: MethodName = "leg-tv"
    target: StrictInt | str | None = Field(
        None, description="A class index or label. Default: the top."
    )
    contrast: StrictInt | str | None = Field(None, description="A class to set the target against.")
    budget: StrictInt | None = Field(None, ge=1, le=MAX_BUDGET, description="The most model calls.")
    seed: StrictInt = Field(0, ge=0, lt=2**63)
    options: LegOptions | MaskOptions | SegmentOptions | ReferenceOptions | Options = Field(
        default_factory=dict, validate_default=True
    )
    evaluate: StrictBool = Field(
        False, description="Also judge the map. That comes out of the budget."
    )
    range: SampleRange | None = omitted_if_none(description=f"{RANGE_HELP} Default: the spec's.")
    box: Box | None = omitted_if_none(
        description="[x, y, width, height] in the upright image: which detection, or which part "
        "of a segmentation."
    )
    compare_to: str | None = omitted_if_none(
        pattern=r"^[0-9a-f]{64}$",
        description="A second image, for an embedding. It is sent as the first is, and its "
        "SHA-256 then stands here.",
    )

    @field_validator("options", mode="before")
    @classmethod
    def _of_the_method(cls, value: Any, info: ValidationInfo) -> Options:
        return OPTIONS[info.data.get("method", "leg-tv")].model_validate(value)

    def require_second(self, file: bytes | None) -> None:
        """Refuse a `compare_to` that has come without its file."""
        if self.compare_to != digest_of(file):
            raise SaliqError(
                Cause.INVALID_REQUEST,
                "compare_to: only a single explanation takes this, and needs the image itself.",
            )

    def options_as(self, kind: type[Kind]) -> Kind:
        """Return the options, for the method that knows their type."""
        return cast(Kind, self.options)
