"""An explanation for a reader with no maths."""

from pydantic import Field

from saliq_schemas.base import Schema


class PlainWords(Schema):
    """Each field is plain text that may hold a label, so a page must escape it."""

    headline: str = Field(description="The model's answer, as a title.")
    said: str = Field(description="That answer in sentences, with its numbers.")
    drove: str = Field(description="Where in the image the map points.")
    rely: str = Field(description="Whether to rely on the map. `trust.reason` says why.")
