"""Checking a record, its files and its map, with no service."""

from collections.abc import Iterator
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

from schemas.records import AUDIT, EXPLANATION, Statement
from workers.evidence import signing
from workers.evidence.signing import unverified

MODEL = "model.onnx"


def read_record(path: Path) -> tuple[bytes, dict[str, bytes]]:
    """A record alone, or a bundle's record with its other files."""
    if not is_zipfile(path):
        return path.read_bytes(), {}
    try:
        with ZipFile(BytesIO(path.read_bytes())) as bundle:
            files = {name: bundle.read(name) for name in bundle.namelist()}
        return files.pop("record"), files
    except (BadZipFile, KeyError):
        raise unverified("The bundle is damaged, or has no record.") from None


def digests_of(statement: Statement) -> dict[str, str]:
    if statement.predicate_type not in (EXPLANATION, AUDIT):
        raise unverified(f"This saliq does not know {statement.predicate_type!r}. Upgrade it.")
    model = statement.predicate.get("model", {}).get("sha256")
    return statement.digests | ({MODEL: model} if model else {})


def identify(statement: Statement, name: str, data: bytes) -> str:
    """Which of the record's files this is. One that has such a file's name must be that file."""
    digests, digest = digests_of(statement), sha256(data).hexdigest()
    for candidate in [name] if name in digests else digests:
        if digests[candidate] == digest:
            return candidate
    raise unverified(f"{name} is not a file of this record, or it has been changed.")


def whole_bundle(statement: Statement, files: dict[str, bytes]) -> None:
    if missing := statement.digests.keys() - files.keys():
        raise unverified(f"The bundle lacks {min(missing)}.")


def audit_files(manifest: Statement, folder: Path, keys: bytes) -> Iterator[Path]:
    """Check all that a manifest names, and each record's own results."""

    def checked(statement: Statement, base: Path, name: str) -> bytes:
        path = base / name
        if not path.resolve().is_relative_to(folder.resolve()) or not path.is_file():
            raise unverified(f"{path} is missing from the audit's folder.")
        if sha256(data := path.read_bytes()).hexdigest() != statement.digests[name]:
            raise unverified(f"{path} has been changed.")
        return data

    for name in manifest.digests:
        data, path = checked(manifest, folder, name), folder / name
        yield path
        if name.endswith("/record"):
            record = signing.verify(data, keys)
            for result in record.digests.keys() - {"image"}:
                checked(record, path.parent, result)
                yield path.parent / result
