"""Checks on a map that a request can ask for, and what they find."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool, StrictFloat

from saliq_schemas.base import Schema, omitted_if_none, refused_with
from saliq_schemas.errors import Cause, SaliqError

Length = Annotated[StrictFloat, Field(gt=0, le=1e6)]
Place = Annotated[StrictFloat, Field(ge=-1e6, le=1e6)]
Box = Annotated[
    tuple[Place, Place, Length, Length],
    refused_with("give a box as [x, y, width, height], with a width and a height above 0"),
]
TrustVerdict = Literal["reliable", "weak", "unreliable"]


class Expected(Schema):
    """Where in the upright image the model should look: the boxes and the mask together."""

    boxes: list[Box] = Field([], max_length=1000, description="[x, y, width, height] in pixels.")
    mask: str | None = Field(
        None, max_length=2**18, description="A base64 image of any size. Black is outside."
    )


class Checks(Schema):
    expected: Expected | None = None
    sanity_check: StrictBool = Field(False, description="Also explain copies with random weights.")

    def require_weights(self, at_hand: bool) -> None:
        if self.sanity_check and not at_hand:
            raise SaliqError(
                Cause.INVALID_REQUEST,
                "sanity_check: it needs the weights, which a URL or a function does not give.",
            )


class Trust(Schema):
    verdict: TrustVerdict | None = omitted_if_none(
        description="Whether to act on the map. A result that saliq 0.1.0 made has none."
    )
    reason: str | None = omitted_if_none(description="Why, and what to do, in plain words.")
    summary: str = Field(description="The two figures below, in words.")
    above_error_bars: float | None = Field(description="A share of the map's weight.")
    beats_random: bool | None = Field(
        description="On the mean key size, deletion and insertion. Null unless it was evaluated."
    )


class SanityStage(Schema):
    layers: int = Field(description="How many have random weights, from the output down.")
    likeness: float = Field(description="The rank correlation with the original map.")
    magnitude_likeness: float = Field(description="The same for the absolute values.")


class SanityCheck(Schema):
    verdict: Literal["passed", "failed", "inconclusive"]
    stages: list[SanityStage]
    model_calls: int = Field(description="To the copies, each of which gets the whole budget.")
