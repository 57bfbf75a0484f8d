"""What to measure: the method, its options and the budget."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from schemas.base import Schema
from schemas.limits import MAX_BUDGET, MAX_GRID_SIDE, MAX_PENALTIES

MethodName = Literal["leg-tv", "leg"]
Score = Literal["log-odds", "probability"]
Reference = Literal["mean", "noise", "blur"]
GridSide = Annotated[int, Field(ge=1, le=MAX_GRID_SIDE)]
Penalty = Annotated[float, Field(ge=0, le=1)] | Literal["auto"]
PenaltyPath = Annotated[list[Penalty], Field(min_length=1, max_length=MAX_PENALTIES)]


class LegOptions(Schema):
    basis: Literal["mask", "pixel"] = "mask"
    grid: tuple[GridSide, GridSide] | None = Field(None, description="[rows, columns]")
    sigma: float | None = Field(None, ge=1e-6, le=1)
    depths: dict[Reference, Annotated[float, Field(ge=0, le=1)]] | None = Field(
        None, min_length=1, description="The mask basis's references, each with its α."
    )
    score: Score = "log-odds"
    design: Literal["orthogonal", "iid"] = "orthogonal"
    penalty: Penalty | PenaltyPath | None = Field(
        None, description="LEG-TV's K, or `auto`, or a list of these: the first makes the map."
    )

    @field_validator("penalty", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(
                f'give a number from 0 to 1, "auto", or a list of up to {MAX_PENALTIES} of these'
            ) from None


class Plan(Schema):
    method: MethodName = "leg-tv"
    target: int | str | None = Field(None, description="A class index or label. Default: the top.")
    contrast: int | str | None = Field(None, description="A class to set the target against.")
    budget: int | None = Field(None, ge=1, le=MAX_BUDGET, description="The most model calls.")
    seed: int = Field(0, ge=0, lt=2**63)
    options: LegOptions = LegOptions()
