"""One audit's result for one image, of which nothing is used before it has been checked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from saliq.stored_maps import Read
from saliq_schemas.records import Provenance, Statement


class NotComparable(Exception):
    """Its message is a sentence that says why."""


@dataclass(frozen=True)
class Result:
    facts: Provenance
    digests: dict[str, str]
    files: Read

    @classmethod
    def of(cls, statement: Statement, files: Read) -> "Result":
        try:
            return cls(Provenance(**statement.predicate), statement.digests, files)
        except ValidationError:
            raise NotComparable("This saliq cannot read its record. Upgrade it.") from None

    def file(self, name: str) -> bytes:
        """Return a file that the record signs."""
        data = self.files(name)
        if sha256(data).hexdigest() != self.digests.get(name):
            raise NotComparable(f"Its {name} is lost or has been changed.")
        return data

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        arrays: Mapping[str, NDArray[Any]] = np.load(BytesIO(self.file("arrays.npz")))
        return arrays


Lookup = Callable[[str], Result]
"""It gives an audit's result for an image's name, or raises `NotComparable`."""
ABSENT = "There is no image of this name."
