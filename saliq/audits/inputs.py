"""The images in a folder, each with the region where the model should look."""

import os
import stat
import unicodedata
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from io import BytesIO
from os.path import isdir, realpath
from pathlib import Path

from PIL import Image

from saliq.audits.boxes import read_boxes
from saliq.audits.findings import in_words
from saliq.checks.expected_region import read_mask
from saliq_schemas.audits import MAX_NAME_LENGTH
from saliq_schemas.checks import Box, Expected
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.limits import MAX_IMAGE_BYTES

SIDECAR_TYPES = {
    *("csv", "tsv", "xls", "xlsx", "ods", "json", "jsonl", "xml", "xmp", "aae", "db", "sqlite"),
    *("txt", "md", "rst", "log", "html", "htm", "yaml", "yml", "toml", "ini", "cfg", "names"),
    *("py", "ipynb", "sh", "pem", "md5", "sha256"),
    *("onnx", "onnx_data", "safetensors", "pt", "pth", "ckpt", "tflite"),
}
"""These are plainly not images. Any other file gets a row, even if saliq cannot read it."""
SIDECAR_NAMES = {"README", "LICENSE", "LICENCE", "NOTICE", "DICOMDIR", "MD5SUMS", "SHA256SUMS"}


@dataclass
class Case:
    name: str
    """It ends in a slash for a folder that cannot be listed."""
    path: Path
    boxes: list[Box] = field(default_factory=list)
    mask: Path | None = None

    @property
    def has_region(self) -> bool:
        return bool(self.boxes or self.mask)

    def image(self) -> bytes:
        if self.name.endswith("/"):
            raise SaliqError(Cause.INVALID_IMAGE, "The folder cannot be read.")
        return _read(self.path)

    def expected(self) -> Expected | None:
        if self.mask is None:
            return Expected(boxes=self.boxes) if self.boxes else None
        try:
            mask = read_mask(_read(self.mask))
        except (SaliqError, OSError) as error:
            raise SaliqError(Cause.INVALID_REQUEST, f"Its mask: {in_words(error)}") from None
        mask.thumbnail((512, 512), Image.Resampling.NEAREST, reducing_gap=None)
        mask.convert("1").save(file := BytesIO(), "PNG")
        return Expected(boxes=self.boxes, mask=b64encode(file.getvalue()).decode())


def _read(path: Path) -> bytes:
    """Of a file past the limit, just enough is read for it to be refused."""
    if not stat.S_ISREG(path.stat().st_mode):  # Reading a pipe would never end.
        raise SaliqError(Cause.INVALID_IMAGE, "It is not a regular file.")
    with path.open("rb") as file:
        return file.read(MAX_IMAGE_BYTES + 1)


def cases(
    folder: Path,
    out: Path,
    boxes: Path | None,
    masks: Path | None,
    leave_out: Callable[[Path], None] = lambda _: None,
) -> list[Case]:
    """`leave_out` is told of each hidden file and each sidecar in the folder."""
    others = {realpath(path) for path in (out, masks) if path}
    if realpath(folder) in others:
        raise SaliqError(Cause.INVALID_REQUEST, "--out and --masks need folders of their own.")
    found = list(_images(folder, others, leave_out))
    if not found:
        raise SaliqError(Cause.INVALID_REQUEST, f"{folder} holds no images.")
    spellings: dict[str, list[Case]] = defaultdict(list)
    for case in found:
        path = Path(case.name)
        for spelling in {case.name, path.name, str(path.with_suffix("")), path.stem}:
            spellings[_plain(spelling)].append(case)

    all_listed = not any(case.name.endswith("/") for case in found)

    def named(name: str, source: Path) -> list[Case]:
        """A name that fits no image may belong to one in a folder that cannot be listed."""
        matches = spellings[_plain(name)]
        matches = [case for case in matches if case.name == name] or matches
        if len(matches) > 1 or (not matches and all_listed):
            which = "several images" if matches else "no image"
            raise SaliqError(
                Cause.INVALID_REQUEST, f"{source.name}: {name!r} names {which} in {folder}."
            )
        return matches

    if boxes:
        for name, its_boxes in read_boxes(boxes).items():
            for case in named(name, boxes):
                case.boxes += its_boxes
    if masks:
        for mask in _images(masks, set(), lambda _: None):
            if not mask.name.endswith("/"):  # Its images are then doubted for having no region.
                for case in named(str(Path(mask.name).with_suffix("")), masks):
                    case.mask = mask.path
    _make_names_usable(found)
    return found


def _images(
    folder: Path, skipped: set[str], leave_out: Callable[[Path], None], prefix: str = ""
) -> Iterator[Case]:
    """Links are followed, but not back into a folder on the way here."""
    skipped = skipped | {realpath(folder)}
    try:
        paths = sorted(folder.iterdir())
    except OSError:
        if not prefix:
            raise
        yield Case(prefix, folder)
        return
    for path in paths:
        name = prefix + os.fsencode(path.name).decode(errors="backslashreplace")
        if realpath(path) in skipped:
            continue
        if path.name.startswith("."):
            leave_out(path)
        elif isdir(path):  # noqa: PTH112 (Path.is_dir raises if it may not look.)
            yield from _images(path, skipped, leave_out, f"{name}/")
        elif path.suffix[1:].lower() in SIDECAR_TYPES or path.name.upper() in SIDECAR_NAMES:
            leave_out(path)
        else:
            yield Case(name, path)


def _make_names_usable(found: list[Case]) -> None:
    """Escaping undecodable bytes can make a name too long, or the same as another file's."""
    taken: set[str] = set()
    for case in found:
        if len(case.name) > MAX_NAME_LENGTH or case.name in taken:
            digest = sha256(case.name.encode() + os.fsencode(case.path.name)).hexdigest()
            case.name = f"{case.name[-200:]}~{digest[:16]}"
        taken.add(case.name)


def _plain(name: str) -> str:
    """Return the name without the ways in which systems and people write it differently."""
    return (
        unicodedata.normalize("NFKC", name).strip().replace("\\", "/").removeprefix("./").casefold()
    )
