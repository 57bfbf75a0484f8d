"""Checking a record, its files and its map, with no service."""

from collections.abc import Iterator
from hashlib import file_digest, sha256
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile, ZipFile, is_zipfile

from saliq.records import signing
from saliq.records.signing import unverified
from saliq_schemas.records import AUDIT, BUNDLED_MODEL, EXPLANATION, INPUTS, Statement

if TYPE_CHECKING:
    from saliq.models.onnx.graphs import Graph

MODEL = "model.onnx"


def read_record(path: Path, scratch: Path) -> tuple[bytes, dict[str, Path], Path | None]:
    """Return the record, the files that came with it, and a bundle's model.

    A bundle is unpacked into `scratch`.
    """
    if not is_zipfile(path):
        return path.read_bytes(), {}, None
    try:
        with ZipFile(path) as bundle:
            files = {name: Path(bundle.extract(name, scratch)) for name in bundle.namelist()}
        record = files.pop("record").read_bytes()
    except (BadZipFile, KeyError):
        raise unverified("The bundle is damaged, or has no record.") from None
    if model := files.pop(BUNDLED_MODEL, None):
        weights = _graph(model).data_paths().values()
        files = {name: file for name, file in files.items() if file not in weights}
    return record, files, model


def require_model(statement: Statement, graph: Path) -> None:
    if _graph(graph).digest() != digests_of(statement).get(MODEL):
        raise unverified(f"{graph.name} is not the record's model.")


def _graph(path: Path) -> "Graph":
    from saliq.models.onnx.graphs import Graph  # Most checks need no onnx.

    return Graph.read(path)


def digests_of(statement: Statement) -> dict[str, str]:
    if statement.predicate_type not in (EXPLANATION, AUDIT):
        raise unverified(f"This saliq does not know {statement.predicate_type!r}. Upgrade it.")
    model = statement.predicate.get("model", {}).get("sha256")
    return statement.digests | ({MODEL: model} if model else {})


def identify(statement: Statement, name: str, path: Path) -> str:
    """Say which of the record's files this is. One with such a file's name must be that file."""
    with path.open("rb") as file:
        digests, digest = digests_of(statement), file_digest(file, "sha256").hexdigest()
    for candidate in [name] if name in digests else digests:
        if digests[candidate] == digest:
            return candidate
    raise unverified(f"{name} is not a file of this record, or it has been changed.")


def signed_file_in(folder: Path) -> Path:
    """Return the record of a folder that `save` wrote, or the manifest of an audit's folder."""
    found = [folder / name for name in ("record", "manifest") if (folder / name).is_file()]
    if not found:
        raise unverified(f"{folder} holds neither a record nor an audit's manifest.")
    if len(found) > 1:
        raise unverified(f"{folder} holds both a record and a manifest. Name one of them.")
    return found[0]


def saved_files(statement: Statement, folder: Path) -> dict[str, Path]:
    """Return the results beside a record. `save` writes all of them, but not the images."""
    files = {name: folder / name for name in statement.digests if (folder / name).is_file()}
    if missing := statement.digests.keys() - files.keys() - INPUTS:
        raise unverified(f"The folder lacks {min(missing)}.")
    return files


def whole_bundle(statement: Statement, files: dict[str, Path]) -> None:
    if missing := statement.digests.keys() - files.keys():
        raise unverified(f"The bundle lacks {min(missing)}.")


def audit_files(manifest: Statement, folder: Path, keys: bytes) -> Iterator[Path]:
    """Check all that a manifest names, and each record's own results."""

    def checked(path: Path, digest: str) -> bytes:
        if not path.resolve().is_relative_to(folder.resolve()) or not path.is_file():
            raise unverified(f"{path} is missing from the audit's folder.")
        if sha256(data := path.read_bytes()).hexdigest() != digest:
            raise unverified(f"{path} has been changed.")
        return data

    for name, digest in manifest.digests.items():
        data = checked(path := folder / name, digest)
        yield path
        if name.endswith("/record"):
            record = signing.verify(data, keys)
            for result in record.digests.keys() - {"image"}:
                checked(path.parent / result, record.digests[result])
                yield path.parent / result
