"""The images in a folder or a bucket, each with the region where the model should look."""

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

from saliq import imaging
from saliq.audits.boxes import read_boxes
from saliq.audits.buckets import StoredFile, is_prefix, list_files
from saliq.audits.coco import read_coco
from saliq.audits.observations import in_words
from saliq.checks.expected_region import read_mask
from saliq_schemas.audits import MAX_NAME_LENGTH
from saliq_schemas.checks import Box, Expected
from saliq_schemas.errors import Cause, SaliqError, Unavailable
from saliq_schemas.limits import MAX_IMAGE_BYTES

Folder = str | os.PathLike[str]
"""This is a path, or a prefix written as `s3://bucket/prefix`."""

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
    path: Path | StoredFile
    boxes: list[Box] = field(default_factory=list)
    mask: Path | StoredFile | None = None
    drawn_on: tuple[int, int] | None = None
    """The width and height of the image that the boxes were drawn on, if their file says."""

    @property
    def has_region(self) -> bool:
        return bool(self.boxes or self.mask)

    def image(self) -> bytes:
        if self.name.endswith("/"):
            raise SaliqError(Cause.INVALID_IMAGE, "The folder cannot be read.")
        data = _read(self.path)
        if self.drawn_on and self.drawn_on != (size := imaging.check(data, range_to_come=True)):
            raise SaliqError(
                Cause.INVALID_REQUEST,
                f"Its boxes were drawn on {self.drawn_on[0]} × {self.drawn_on[1]} pixels, "
                f"but the upright image has {size[0]} × {size[1]}.",
            )
        return data

    def expected(self) -> Expected | None:
        if self.mask is None:
            return Expected(boxes=self.boxes) if self.boxes else None
        try:
            mask = read_mask(_read(self.mask))
        except Unavailable:
            raise
        except (SaliqError, OSError) as error:
            raise SaliqError(Cause.INVALID_REQUEST, f"Its mask: {in_words(error)}") from None
        mask.thumbnail((512, 512), Image.Resampling.NEAREST, reducing_gap=None)
        mask.convert("1").save(file := BytesIO(), "PNG")
        return Expected(boxes=self.boxes, mask=b64encode(file.getvalue()).decode())


def _read(file: Path | StoredFile) -> bytes:
    """Of a file past the limit, just enough is read for it to be refused."""
    if isinstance(file, StoredFile):
        return file.read()
    if not stat.S_ISREG(file.stat().st_mode):  # Reading a pipe would never end.
        raise SaliqError(Cause.INVALID_IMAGE, "It is not a regular file.")
    with file.open("rb") as opened:
        return opened.read(MAX_IMAGE_BYTES + 1)


def folder_name(folder: Folder) -> str:
    """Return the last part of a folder's path, or of a prefix."""
    return (Path(folder) if is_prefix(folder) else Path(folder).resolve()).name


def cases(
    folder: Folder,
    out: Path,
    boxes: Path | None,
    masks: Folder | None,
    leave_out: Callable[[Path], None] = lambda _: None,
) -> list[Case]:
    """`leave_out` is told of each hidden file and each sidecar in the folder."""
    others = {_place(path) for path in (out, masks) if path}
    if _place(folder) in others:
        raise SaliqError(Cause.INVALID_REQUEST, "--out and --masks need folders of their own.")
    found = _images(folder, others, leave_out)
    if not found:
        raise SaliqError(Cause.INVALID_REQUEST, f"{folder} holds no images.")
    names = Names(found, folder)
    if boxes and boxes.suffix.lower() == ".json":
        _add_coco_boxes(boxes, names)
    elif boxes:
        for name, its_boxes in read_boxes(boxes).items():
            for case in names.require(name, boxes.name):
                case.boxes += its_boxes
    if masks:
        for mask in _images(masks, set(), lambda _: None):
            if not mask.name.endswith("/"):  # Its images are then doubted for having no region.
                for case in names.require(str(Path(mask.name).with_suffix("")), folder_name(masks)):
                    case.mask = mask.path
    _make_names_usable(found)
    return found


class Names:
    """Finds an image by a name in another file, which may lack the folder and the extension."""

    def __init__(self, found: list[Case], folder: Folder) -> None:
        self.folder = folder
        self._all_listed = not any(case.name.endswith("/") for case in found)
        self._spellings: dict[str, list[Case]] = defaultdict(list)
        for case in found:
            path = Path(case.name)
            for spelling in {case.name, path.name, str(path.with_suffix("")), path.stem}:
                self._spellings[_plain(spelling)].append(case)

    def find(self, name: str, source: str) -> list[Case]:
        """Return the one image of this name, or none."""
        matches = self._spellings.get(_plain(name), [])
        matches = [case for case in matches if case.name == name] or matches
        if len(matches) > 1:
            raise self._refuse(name, source, "several images")
        return matches

    def find_ending(self, name: str, source: str) -> list[Case]:
        """Return the image whose whole name ends this longer path, or none."""
        parts = _plain(name).split("/")
        for ending in ("/".join(parts[start:]) for start in range(1, len(parts))):
            if any(_plain(case.name) == ending for case in self._spellings.get(ending, [])):
                return self.find(ending, source)
        return []

    def require(self, name: str, source: str) -> list[Case]:
        """A name that fits no image may belong to one in a folder that cannot be listed."""
        matches = self.find(name, source)
        if not matches and self._all_listed:
            raise self._refuse(name, source, "no image")
        return matches

    def _refuse(self, name: str, source: str, which: str) -> SaliqError:
        return SaliqError(
            Cause.INVALID_REQUEST, f"{source}: {name!r} names {which} in {self.folder}."
        )


def _add_coco_boxes(path: Path, names: Names) -> None:
    """A COCO file covers a whole data set, so it may name more images than are audited."""
    images, taken_by = read_coco(path), dict[str, str]()
    for image in images:
        for case in names.find(image.name, path.name) or names.find_ending(image.name, path.name):
            if (other := taken_by.setdefault(case.name, image.name)) != image.name:
                raise SaliqError(
                    Cause.INVALID_REQUEST,
                    f"{path.name}: both {other!r} and {image.name!r} could be the image "
                    f"{case.name!r} in {names.folder}.",
                )
            if image.boxes:
                case.boxes, case.drawn_on = case.boxes + image.boxes, image.size
    if not taken_by:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            f"{path.name}: none of its images, such as {images[0].name!r}, is in {names.folder}.",
        )


def _place(folder: Folder) -> str:
    """Return one spelling for all the ways of naming a folder or a prefix."""
    return str(folder).rstrip("/") if is_prefix(folder) else realpath(folder)


def _images(folder: Folder, skipped: set[str], leave_out: Callable[[Path], None]) -> list[Case]:
    if is_prefix(folder):
        return list(_in_bucket(_place(folder), skipped, leave_out))
    return list(_on_disk(Path(folder), skipped, leave_out))


def _in_bucket(url: str, skipped: set[str], leave_out: Callable[[Path], None]) -> Iterator[Case]:
    inner = {Path(place.removeprefix(f"{url}/")) for place in skipped}
    for file in list_files(url):
        path = Path(file.name)
        if inner.intersection(path.parents):
            continue
        if any(part.startswith(".") for part in path.parts) or _is_sidecar(path):
            leave_out(Path(file.key))
        else:
            yield Case(file.name, file)


def _on_disk(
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
            yield from _on_disk(path, skipped, leave_out, f"{name}/")
        elif _is_sidecar(path):
            leave_out(path)
        else:
            yield Case(name, path)


def _is_sidecar(path: Path) -> bool:
    return path.suffix[1:].lower() in SIDECAR_TYPES or path.name.upper() in SIDECAR_NAMES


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
