"""The images in a folder, each with the region where the model should look."""

import mimetypes
import os
import unicodedata
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from PIL import Image

from schemas.checks import Box, Expected
from schemas.errors import Cause, SaliqError
from service.audit.boxes import read_boxes
from workers.evidence.outside import read_mask

NOT_IMAGES = ".db", ".ini", ".md", ".onnx", ".yaml", ".yml"
"""Beside those whose type is known. Any other file is tried, so none is left out in silence."""


@dataclass
class Case:
    name: str
    path: Path
    boxes: list[Box] = field(default_factory=list)
    mask: Path | None = None

    def expected(self) -> Expected | None:
        if self.mask is None:
            return Expected(boxes=self.boxes) if self.boxes else None
        mask = read_mask(self.mask.read_bytes())
        mask.thumbnail((512, 512), Image.Resampling.NEAREST, reducing_gap=None)
        mask.convert("1").save(file := BytesIO(), "PNG")
        return Expected(boxes=self.boxes, mask=b64encode(file.getvalue()).decode())


def cases(folder: Path, out: Path, boxes: Path | None, masks: Path | None) -> list[Case]:
    others = {path.resolve() for path in (out, masks) if path}
    if folder.resolve() in others:
        raise SaliqError(Cause.INVALID_REQUEST, "--out and --masks need folders of their own.")
    found = [Case(*each) for each in _images(folder, others)]
    if not found:
        raise SaliqError(Cause.INVALID_REQUEST, f"{folder} holds no images.")
    spellings: dict[str, list[Case]] = defaultdict(list)
    for case in found:
        path = Path(case.name)
        for spelling in {case.name, path.name, str(path.with_suffix("")), path.stem}:
            spellings[_plain(spelling)].append(case)

    def named(name: str, source: Path) -> Case:
        matches = spellings[_plain(name)]
        matches = [case for case in matches if case.name == name] or matches
        if len(matches) != 1:
            which = "several images" if matches else "no image"
            raise SaliqError(
                Cause.INVALID_REQUEST, f"{source.name}: {name!r} names {which} in {folder}."
            )
        return matches[0]

    if boxes:
        for name, its_boxes in read_boxes(boxes).items():
            named(name, boxes).boxes += its_boxes
    if masks:
        for name, path in _images(masks, set()):
            named(str(Path(name).with_suffix("")), masks).mask = path
    return found


def _images(folder: Path, left_out: set[Path], prefix: str = "") -> Iterator[tuple[str, Path]]:
    """Links are followed, but not back into a folder on the way here."""
    left_out = left_out | {folder.resolve()}
    for path in sorted(folder.iterdir()):
        name = prefix + os.fsencode(path.name).decode(errors="backslashreplace")
        kind = mimetypes.guess_type(f"file{path.suffix}")[0] or "image/"
        if path.name.startswith(".") or path.resolve() in left_out:
            continue
        if path.is_dir():
            yield from _images(path, left_out, f"{name}/")
        elif kind.startswith("image/") and path.suffix.lower() not in NOT_IMAGES:
            yield name, path


def _plain(name: str) -> str:
    """Without the ways in which systems and people write one name differently."""
    return (
        unicodedata.normalize("NFKC", name).strip().replace("\\", "/").removeprefix("./").casefold()
    )
