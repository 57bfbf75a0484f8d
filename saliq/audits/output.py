"""An audit's folder. An image is done once its record is there, so an audit can stop anywhere."""

import re
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from saliq.audits import observations
from saliq.stored_maps import Read
from saliq_schemas.audits import Audit, AuditRequest, contrast_folder, image_folder
from saliq_schemas.base import Schema
from saliq_schemas.checks import Checks, Expected
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import FILE_LINKS
from saliq_schemas.findings import PICTURE_FOLDER

OWN_PICTURE = re.compile(r"class-\d+\.png|cue-\d+-\w+\.png")
"""The findings' pictures have such names. Any other file among them is the user's."""


class Begun(Schema):
    audit: Audit
    where: str
    """This is the service's address, or what identifies a model here."""


class Output:
    def __init__(self, path: Path) -> None:
        self.path = path

    def resume(self, request: AuditRequest, where: str, begin: Callable[[], Audit]) -> Audit:
        """Return the folder's audit, or begin one. No audit takes over the results of another."""
        state = self.path / "audit.json"
        begun = Begun.model_validate_json(state.read_bytes()) if state.exists() else None
        if begun is None or (begun.audit.request, begun.where) != (request, where):
            if self._has_results():
                raise SaliqError(
                    Cause.CONFLICT,
                    f"{self.path} holds an audit with another model, method or service. "
                    "Change --out (in Python, out).",
                )
            begun = Begun(audit=begin(), where=where)
            self.write({state.name: begun.model_dump_json().encode()})
        # The verdict in these files would outlive its evidence.
        for name in ("manifest", "report.html", "findings.json"):
            (self.path / name).unlink(missing_ok=True)
        return begun.audit

    def _has_results(self) -> bool:
        return (self.path / "summary.jsonl").exists() or any(self.path.glob("images/**/record"))

    def discard(self, image_name: str) -> None:
        """Remove an image's records, and then their results."""
        for folder in (image_folder(image_name), contrast_folder(image_name)):
            for name in ("record", *FILE_LINKS.values()):
                if (path := self.path / folder / name).is_file():
                    path.unlink()

    def reader(self, folder: str) -> Read:
        """Give the files of the explanation that lies in this subfolder."""
        return lambda name: (self.path / folder / name).read_bytes()

    def done(self, name: str, image: bytes, expected: Expected | None) -> bool:
        """Say whether this very image has been explained, against this very region."""
        return (
            (saved := observations.intact_record(self.reader(image_folder(name)))) is not None
            and saved.digests["image"] == sha256(image).hexdigest()
            and Checks(**saved.predicate["checks"]).expected == expected
        )

    def save(self, folder: str, files: Mapping[Any, bytes]) -> None:
        self.write({f"{folder}/{name}": data for name, data in files.items()})

    def conclude(self, files: Mapping[str, bytes]) -> None:
        """Write the summary's files, and remove the pictures of earlier findings."""
        for picture in self.path.glob(f"{PICTURE_FOLDER}/*.png"):
            if OWN_PICTURE.fullmatch(picture.name):
                picture.unlink()
        self.write(files)

    def write(self, files: Mapping[Any, bytes]) -> None:
        for name, data in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(path.name + ".part")
            draft.write_bytes(data)
            draft.replace(path)
