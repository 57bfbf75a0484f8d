"""The version of what is stored. A change to it needs a migration, and a fixture of the old one."""

import json
from typing import TypeVar

from pydantic import BaseModel

from saliq_schemas.errors import Cause, SaliqError

FORMAT = 2
"""Format 2 adds names, metadata, model versions, read-only keys and the search index."""

Record = TypeVar("Record", bound=BaseModel)


def require_known(version: int) -> None:
    if version > FORMAT:
        raise SaliqError(
            Cause.UNAVAILABLE,
            f"A newer saliq stored this in format {version}, and this one reads up to {FORMAT}. "
            "Upgrade it.",
        )


def dump(record: BaseModel) -> str:
    """Return a record's JSON with its version, for one that has no hash to keep that in."""
    return json.dumps({"format": FORMAT} | record.model_dump(mode="json"))


def load(kind: type[Record], text: bytes) -> Record:
    fields = json.loads(text)
    require_known(fields.pop("format", 1))
    return kind.model_validate(fields)
