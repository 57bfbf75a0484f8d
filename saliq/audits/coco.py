"""Boxes in COCO's JSON format, which most labelling tools export."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, FiniteFloat, ValidationError

from saliq.audits.boxes import checked_box
from saliq_schemas.checks import Box
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.text import parse_object
from saliq_schemas.validation import by_field


class _Image(BaseModel, coerce_numbers_to_str=True):
    id: str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(BaseModel, coerce_numbers_to_str=True):
    image_id: str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _Dataset(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]


@dataclass
class Labelled:
    """One image of the file."""

    name: str
    size: tuple[int, int] | None
    """The boxes were drawn on an image of this width and height."""
    boxes: list[Box] = field(default_factory=list)


def read_coco(path: Path) -> list[Labelled]:
    """Return the file's images, each with its boxes of every category."""

    def refuse(detail: str) -> SaliqError:
        return SaliqError(Cause.INVALID_REQUEST, f"{path.name}: {detail}")

    try:
        dataset = _Dataset.model_validate(parse_object(path.read_bytes(), path.name))
    except ValidationError as error:
        first = error.errors()[0]
        (fault,) = by_field([first]).values()
        raise refuse(
            "COCO's format is needed, with a file_name for each of the images, and an image_id "
            f"and a bbox for each of the annotations ({'.'.join(map(str, first['loc']))}: {fault})."
        ) from None
    images: dict[str, Labelled] = {}
    for image in dataset.images:
        size = (image.width, image.height) if image.width and image.height else None
        if images.setdefault(image.id, Labelled(image.file_name, size)).name != image.file_name:
            raise refuse(f"two images have the id {image.id}.")
    for number, annotation in enumerate(dataset.annotations):
        if annotation.image_id not in images:
            raise refuse(f"annotations.{number}: no image has the id {annotation.image_id}.")
        if min(annotation.bbox[2:]) == 0:  # COCO's own files have a few, which cover nothing.
            continue
        try:
            images[annotation.image_id].boxes.append(checked_box(*annotation.bbox))
        except ValueError as error:
            raise refuse(f"annotations.{number}: {error}.") from None
    if not any(image.boxes for image in images.values()):
        raise refuse("it has no boxes.")
    return list(images.values())
