"""What an audit's search for shortcuts found.

A shortcut is a cue, such as a watermark, that a model uses in place of the thing itself.
"""

from typing import Literal

from pydantic import Field

from saliq_schemas.base import Schema
from saliq_schemas.tasks import Rectangle


class Rate(Schema):
    """How many of the images that were tried changed their prediction."""

    changed: int
    tried: int
    share: float
    interval: tuple[float, float] = Field(description="Wilson's 95% interval for the share.")


class Experiment(Schema):
    """One change to some images, made once with the cue and once with a control patch."""

    cue: Rate
    control: Rate = Field(description="For a patch of the same shape, from another place.")
    p_value: float = Field(description="One-sided, that the cue does no more than the control.")


class Sighting(Schema):
    name: str
    box: Rectangle = Field(description="[x, y, width, height] in the upright image.")


class Candidate(Schema):
    """A cue that recurs in the images of one predicted class."""

    index: int | None = Field(description="The class. Null if the model gives only a label.")
    label: str | None
    sentence: str = Field(description="The finding in plain words.")
    kind: Literal["fixed", "moving"]
    place: str = Field(description='Where it lies, such as "at the top left".')
    images: list[Sighting] = Field(description="The class's images that show the cue.")
    evidence: float = Field(description="The mean share of those images' maps that lies on it.")
    removal: Experiment | None = Field(None, description="Images that left the class without it.")
    paste: Experiment | None = Field(None, description="Other images that joined it with the cue.")
    model_calls: int = 0
    pictures: list[str] = Field([], description="The names of PNG files.")


class ShortcutSearch(Schema):
    shortcuts: list[Candidate] = Field([], description="The model was shown to depend on these.")
    cleared: list[Candidate] = Field([], description="These were tested, and are no shortcuts.")
    not_tested: list[Candidate] = Field([], description="These could not be put to the model.")
    not_searched: str | None = Field(None, description="Why no search was made, if none was.")
    incomplete: str | None = Field(
        None, description="Why a search that was made cannot count as a pass, if it cannot."
    )
    notes: list[str] = Field([], description="What the search left out.")
    model_calls: int = 0
