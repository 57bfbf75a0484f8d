"""How faithful a map is to the model, beside a random one."""

from typing import Literal

from pydantic import Field

from saliq_schemas.base import Schema

Masking = Literal["distance-100", "black", "mean", "noise", "white", "blur"]


class Figures(Schema):
    key_size: float | None = Field(
        description="The mean of `key_sizes`, distance-100 left out. Smaller is better."
    )
    key_sizes: dict[Masking, float] | None = Field(
        description="The least share of top pixels whose masking changes the prediction. "
        "Null if the target is not the prediction."
    )
    deletion: float = Field(description="The area under the probability. Smaller is better.")
    insertion: float = Field(description="The area under the probability. Larger is better.")


class Curves(Schema):
    log_odds: dict[Masking, list[float]] = Field(
        description="The target's, less the original's, at each of `key_shares`."
    )
    deletion: list[float] = Field(description="The probability at each of `area_shares`.")
    insertion: list[float] = Field(description="The probability at each of `area_shares`.")


class AllCurves(Schema):
    key_shares: list[float]
    area_shares: list[float]
    map: Curves
    random: Curves


class Summary(Schema):
    map: Figures
    random: Figures


class Evaluation(Summary):
    curves: AllCurves | None = Field(description="Null through a gate.")
