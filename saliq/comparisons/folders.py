"""The results in an audit's folder, as its signed manifest has them."""

from hashlib import sha256
from pathlib import Path

from saliq.comparisons.results import ABSENT, NotComparable, Result
from saliq.records import signing
from saliq.records.signing import unverified
from saliq_schemas.audits import Row, Verdict, image_folder
from saliq_schemas.comparisons import AuditName
from saliq_schemas.errors import Cause, SaliqError, about_field
from saliq_schemas.records import AUDIT


class AuditFolder:
    def __init__(self, path: Path, keys: bytes | None) -> None:
        """Without `keys`, the folder's own key is used, which shows damage but not forgery."""
        self._path = path
        if not (path / "manifest").is_file():
            begun = (path / "audit.json").is_file()
            why = "is unfinished. Run it again" if begun else "is not there. Give an audit's folder"
            raise SaliqError(Cause.INVALID_REQUEST, f"The audit {path} {why}.")
        with about_field(str(path)):
            manifest = signing.verify(self._read("manifest"), keys or self._read("signing-key.pem"))
            if manifest.predicate_type != AUDIT:
                raise unverified("Its manifest is not an audit's.")
            self._digests = manifest.digests
            if (summary := self._signed("summary.jsonl")) is None:
                raise unverified("Its summary.jsonl is lost or has been changed.")
        rows = map(Row.model_validate_json, summary.splitlines())
        self.errors = {row.name: row.error for row in rows}
        self.name = AuditName.of(Verdict(**manifest.predicate).audit)

    def result(self, name: str) -> Result:
        if name not in self.errors:
            raise NotComparable(ABSENT)
        if error := self.errors[name]:
            raise NotComparable(f"It was not explained. {error}")
        folder = image_folder(name)
        if (record := self._signed(f"{folder}/record")) is None:
            raise NotComparable("Its record is lost or has been changed.")
        return Result.of(signing.read(record), lambda file: self._read(f"{folder}/{file}"))

    def overlay(self, name: str) -> bytes:
        """A picture that is lost or has been changed is empty."""
        try:
            return self.result(name).file("overlay.png")
        except NotComparable:
            return b""

    def _signed(self, name: str) -> bytes | None:
        data = self._read(name)
        return data if sha256(data).hexdigest() == self._digests.get(name) else None

    def _read(self, name: str) -> bytes:
        """A file that is lost is empty, and so fails its check."""
        try:
            return (self._path / name).read_bytes()
        except OSError:
            return b""
