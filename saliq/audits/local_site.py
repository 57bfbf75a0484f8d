"""An audit's folder and its model on this machine, as the building of a summary needs them."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from uuid import uuid4

from saliq.api.model import Model
from saliq.audits import observations
from saliq.audits.inputs import Case
from saliq.audits.output import Output
from saliq.audits.shortcuts import Explained, find_shortcuts
from saliq.audits.summing import Searched
from saliq.measurement.measure import Monitor
from saliq.measurement.sources import Source
from saliq.stored_maps import Read
from saliq_schemas.audits import Row, contrast_folder, image_folder
from saliq_schemas.base import Schema
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import ExplanationRequest
from saliq_schemas.shortcuts import ShortcutSearch

KEPT_SEARCH = "search.json"


class KeptSearch(Schema, ser_json_bytes="base64", val_json_bytes="base64"):
    """A run that has explained nothing new takes the last run's search, and calls no model."""

    digest: str
    """This stands for the records that were searched, and for saliq's version."""
    search: ShortcutSearch
    pictures: dict[str, bytes]


@dataclass(frozen=True)
class LocalSite:
    out: Output
    cases: dict[str, Case]
    model: Model
    source: Source | None
    """This is None only if no image could be read."""
    seed: int
    key: bytes
    at_once: int

    def files(self, row: Row) -> Read:
        results = self.out.reader(image_folder(row.name))
        return lambda name: self._image(row) if name == "image" else results(name)

    def contrast_files(self, row: Row) -> Read:
        return self.out.reader(contrast_folder(row.name))

    def search(self, images: list[Explained], max_calls: int, monitor: Monitor) -> Searched:
        digest = sha256(version("saliq").encode())
        for image in images:
            digest.update(self.out.reader(image_folder(image.name))("record"))
        with suppress(*observations.DAMAGE):
            kept = KeptSearch.model_validate_json((self.out.path / KEPT_SEARCH).read_bytes())
            if kept.digest == digest.hexdigest():
                return kept.search, kept.pictures
        assert self.source
        search, pictures = find_shortcuts(
            images, self.source, max_calls=max_calls, seed=self.seed, progress=monitor
        )
        kept = KeptSearch(digest=digest.hexdigest(), search=search, pictures=pictures)
        self.out.write({KEPT_SEARCH: kept.model_dump_json().encode()})
        return search, pictures

    def explain_contrast(self, row: Row, request: ExplanationRequest, monitor: Monitor) -> None:
        explained = self.model.run(request, self._image(row), monitor)
        self.out.save(contrast_folder(row.name), explained.sign(uuid4().hex, self.key))

    def _image(self, row: Row) -> bytes:
        with suppress(OSError):
            if sha256(image := self.cases[row.name].image()).hexdigest() == row.image_sha256:
                return image
        raise SaliqError(Cause.INVALID_IMAGE, f"{row.name!r} has changed since it was explained.")
