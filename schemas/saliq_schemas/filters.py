"""Which explanations a list is to have."""

import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BeforeValidator, Field

from saliq_schemas.base import Schema
from saliq_schemas.explanations import Status
from saliq_schemas.limits import MAX_NAME_LENGTH
from saliq_schemas.naming import METADATA_PREFIX, Metadata


def _in_utc(given: object) -> datetime:
    """Read ISO 8601 alone: pydantic would take the year 2027 for that many seconds after 1970.

    A time that names no zone is in UTC, as all of saliq's own times are.
    """
    text = re.sub(r"(T\S+) (\d\d:\d\d)$", r"\1+\2", str(given))  # A URL turns + into a space.
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError("give a date or a time, such as 2027-01-31 or 2027-01-31T09:30Z") from None
    if not 1970 <= moment.year < 9999:
        raise ValueError("give a year from 1970 to 9998")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, BeforeValidator(_in_utc)]


class Filters(Schema):
    """An explanation must pass all that are given."""

    name: str | None = Field(
        None, max_length=MAX_NAME_LENGTH, description="A part of its name, in any letter case."
    )
    model: str | None = Field(None, description="An id for all its versions, `ID@N`, or a URL.")
    status: Status | None = None
    label: str | None = Field(
        None, description="The explained class's label, or one of its synonyms, in any letter case."
    )
    metadata: Metadata = Field({}, description="Each key must have exactly this value.")
    since: Moment | None = Field(None, description="It was submitted at this time or later.")
    until: Moment | None = Field(None, description="It was submitted before this time.")

    def as_query(self) -> dict[str, str]:
        """Return the parameters of a URL that asks for these filters."""
        plain = self.model_dump(mode="json", exclude={"metadata"}, exclude_none=True)
        return plain | {METADATA_PREFIX + key: value for key, value in self.metadata.items()}
