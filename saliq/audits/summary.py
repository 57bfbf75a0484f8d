"""All that an audit has found, before any limit is applied. It is built once."""

from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from zipfile import ZipFile

from saliq.audits.verdicts import Outcome
from saliq.stored_maps import Read
from saliq_schemas.base import Schema
from saliq_schemas.findings import ClassSummary
from saliq_schemas.shortcuts import ShortcutSearch

CONTENTS, PICTURES, GALLERY = "contents.json", "pictures.zip", "gallery.html"


class Contrast(Schema):
    """The map of a wrong prediction against the true class, or the reason that there is none."""

    folder: str | None = None
    record_sha256: str | None = None
    note: str | None = None


class Contents(Schema):
    outcomes: list[Outcome]
    search: ShortcutSearch
    classes: list[ClassSummary]
    contrasts: dict[str, Contrast]
    caption: str
    """This sentence says what the maps' colours mean."""


@dataclass(frozen=True)
class Summary:
    read: Read
    """It returns one of the files that `files_of` has made."""

    @cached_property
    def contents(self) -> Contents:
        return Contents.model_validate_json(self.read(CONTENTS))

    @cached_property
    def pictures(self) -> dict[str, bytes]:
        """These are the findings' PNG files, under their paths in an audit's folder."""
        with ZipFile(BytesIO(self.read(PICTURES))) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    @property
    def gallery(self) -> bytes:
        """This part of the report has a picture of each image's map."""
        return self.read(GALLERY)


def files_of(contents: Contents, pictures: dict[str, bytes], gallery: bytes) -> dict[str, bytes]:
    with ZipFile(file := BytesIO(), "w") as archive:
        for name, picture in pictures.items():
            archive.writestr(name, picture)
    text = contents.model_dump_json(exclude_defaults=True).encode()
    return {CONTENTS: text, PICTURES: file.getvalue(), GALLERY: gallery}
