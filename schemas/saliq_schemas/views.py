"""A map as a layer that a page can lay over the photograph."""

from pydantic import Field

from saliq_schemas.base import Schema
from saliq_schemas.explanations import MapKind
from saliq_schemas.plain_words import PlainWords


class Adjustment(Schema):
    """Changes to a view of `leg` or `leg-tv`. Neither costs a model call."""

    penalty: float | None = Field(None, ge=0, le=1, description="Solve LEG-TV again with this K.")
    clear_only: bool = Field(False, description="Hide the cells within their 95% error bars.")


class PictureAdjustment(Adjustment):
    """A page sets a layer's opacity itself, but a finished picture must be told."""

    opacity: float = Field(1, ge=0, le=1, description="At 0 only the photograph shows.")


class Legend(Schema):
    kind: MapKind
    caption: str
    colours: list[str] = Field(description="#rrggbbaa, evenly from `low` to `high`.")
    low: float = Field(
        description="For `rank`, this and `high` are shares of top pixels, on a logarithmic scale."
    )
    high: float = Field(description="Values beyond `low` and `high` have the colour of that end.")
    ticks: list[str] = Field(description="Labels for the left end, the middle and the right end.")
    unit: str = Field(description="What the values measure.")


class View(Legend):
    layer: str = Field(description="A data: URL of a PNG with transparency. It covers `region`.")
    adjusted: str | None = Field(description="How the view differs from the signed map, if at all.")
    words: PlainWords = Field(description="They speak of this view. An adjusted one is not rated.")
