"""A comparison of two audits, called A and B, image by image."""

from typing import Literal, Self

from pydantic import Field

from saliq_schemas.audits import Audit
from saliq_schemas.base import Schema
from saliq_schemas.tasks import Rectangle

Outcome = Literal["changed", "moved", "unchanged", "not_compared"]


class AuditName(Schema):
    id: str
    model: str
    model_version: int | None = None

    @classmethod
    def of(cls, audit: Audit) -> Self:
        return cls(id=audit.id, model=audit.request.model, model_version=audit.model_version)

    def __str__(self) -> str:
        """The request's own `ID@N` already has the version."""
        known = self.model_version and "@" not in self.model
        return f"{self.model}@{self.model_version}" if known else self.model


class Reply(Schema):
    """What one of the models made of the image."""

    explanation: str = Field(description="The id of its explanation.")
    answer: str | None = Field(description="In words. Null if a gate withholds it.")
    explained: str = Field(description="The class or output that its map is about.")


class Movement(Schema):
    """The patch of the image in which the two maps differ most."""

    box: Rectangle = Field(description="[x, y, width, height] in the upright image.")
    image_size: tuple[float, float] = Field(description="That image's [width, height].")
    share_a: float = Field(description="The share of A's evidence there. Below 0, it is against.")
    share_b: float

    @property
    def size(self) -> float:
        """This much weight came or went. Signs are left out, since two classes' do not compare."""
        return abs(abs(self.share_a) - abs(self.share_b))


class Difference(Schema):
    name: str
    outcome: Outcome = Field(
        description="`changed`: the answers differ. `moved`: they agree, but the evidence differs "
        "by more than its error bars. `unchanged`: neither was found. `not_compared`: one of the "
        "two could not be checked."
    )
    sentence: str = Field(description="What differs, or why the image was not compared.")
    a: Reply | None = None
    b: Reply | None = None
    answers_apart: float | None = Field(
        None, description="From 0, where they agree, to 1. Null if they were not compared."
    )
    ratio: float | None = Field(None, description="The maps' difference over their error bars.")
    p_value: float | None = Field(None, description="Of that ratio, for this image alone.")
    movement: Movement | None = Field(
        None, description="Images are ranked by the difference of its shares' absolute values."
    )


class Differences(Schema):
    """This is what comparison.json holds."""

    a: AuditName
    b: AuditName
    items: list[Difference]


class DifferencePage(Differences):
    images: int = Field(description="How many names the two audits have together.")
    next: str | None = Field(description="The path of the next page. Pages go by name.")
