"""An audit's folder. An image is done once its record is there, so an audit can stop anywhere."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from saliq.audits import findings
from saliq.records import signing
from saliq_schemas.audits import Audit, AuditRequest, image_folder
from saliq_schemas.base import Schema
from saliq_schemas.checks import Checks, Expected
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import FILE_LINKS
from saliq_schemas.records import Statement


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
        for name in ("manifest", "report.html"):  # Their verdict would outlive its evidence.
            (self.path / name).unlink(missing_ok=True)
        return begun.audit

    def _has_results(self) -> bool:
        return (self.path / "summary.jsonl").exists() or any(self.path.glob("images/**/record"))

    def discard(self, image_name: str) -> None:
        """Remove an image's record, and then its results."""
        for name in ("record", *FILE_LINKS.values()):
            if (path := self.file(image_name, name)).is_file():
                path.unlink()

    def file(self, image_name: str, name: str) -> Path:
        return self.path / image_folder(image_name) / name

    def read(self, image_name: str, name: str) -> bytes:
        return self.file(image_name, name).read_bytes()

    def intact_record(self, name: str) -> Statement | None:
        """Return the image's record, if it is there with all its results."""
        with suppress(*findings.DAMAGE):
            statement = signing.read(self.read(name, "record"))
            for result, digest in statement.digests.items():
                if result != "image" and sha256(self.read(name, result)).hexdigest() != digest:
                    return None
            return statement
        return None

    def done(self, name: str, image: bytes, expected: Expected | None) -> bool:
        """Say whether this very image has been explained, against this very region."""
        return (
            (saved := self.intact_record(name)) is not None
            and saved.digests["image"] == sha256(image).hexdigest()
            and Checks(**saved.predicate["checks"]).expected == expected
        )

    def save(self, name: str, files: Mapping[Any, bytes]) -> None:
        self.write({f"{image_folder(name)}/{file}": data for file, data in files.items()})

    def write(self, files: Mapping[Any, bytes]) -> None:
        for name, data in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(path.name + ".part")
            draft.write_bytes(data)
            draft.replace(path)
