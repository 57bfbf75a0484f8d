"""What a user says about an explanation, to find it again: its name and its metadata."""

from typing import Annotated

from pydantic import Field

from saliq_schemas.base import Schema, omitted_if_none, refused_with
from saliq_schemas.limits import (
    MAX_METADATA_KEY_LENGTH,
    MAX_METADATA_PAIRS,
    MAX_METADATA_VALUE_LENGTH,
    MAX_NAME_LENGTH,
)

METADATA_PREFIX = "metadata."
"""A form or a query names one key of the metadata with this."""

MetadataKey = Annotated[
    str,
    Field(min_length=1, max_length=MAX_METADATA_KEY_LENGTH),
    refused_with(f"a key has from 1 to {MAX_METADATA_KEY_LENGTH} characters"),
]
MetadataValue = Annotated[
    str,
    Field(max_length=MAX_METADATA_VALUE_LENGTH),
    refused_with(
        f"give text of at most {MAX_METADATA_VALUE_LENGTH} characters, and put a number in quotes"
    ),
]
Metadata = Annotated[dict[MetadataKey, MetadataValue], Field(max_length=MAX_METADATA_PAIRS)]


class Naming(Schema):
    name: str | None = omitted_if_none(
        max_length=MAX_NAME_LENGTH, description="What to call it. Default: the image's file name."
    )
    metadata: Metadata | None = omitted_if_none(
        description="Your own keys and values, all of them text. The list can filter by them."
    )

    def name_after(self, file_name: str | None) -> None:
        """Take a file's name as the default. Nobody chose it, so it is never refused."""
        if self.name is None and file_name:
            self.name = file_name.encode(errors="replace").decode()[-MAX_NAME_LENGTH:]
            self.model_fields_set.discard("name")
