"""Accepting an explanation. All that can be refused is refused here, before the reply of 202."""

import logging
from hashlib import sha256

from pydantic_core import to_json

from saliq import imaging, planning
from saliq.checks import expected_region
from saliq.models.remote.protocols import admit_url
from saliq.rendering import pictures
from saliq_schemas.endpoints import Endpoint
from saliq_schemas.errors import Cause, SaliqError, about_field
from saliq_schemas.explanations import THUMBNAIL, Explanation, ExplanationRequest, Region
from saliq_schemas.models import Model, ModelSpec, SampleRange
from saliq_service.api.decoding import room_to_decode, room_to_decode_mask
from saliq_service.api.service import Service
from saliq_store import Store
from saliq_store.entries import ENDPOINT, WEBHOOK, Entry
from saliq_store.explanations import Idempotency
from saliq_workers.catalogue import find_model, find_revision, missing

log = logging.getLogger(__name__)

FEW = 4
"""A key with fewer unfinished explanations than this is taken to be a person, who waits."""
THUMBNAIL_SIDE = 256


def accept(
    service: Service,
    owner: str,
    asked: ExplanationRequest,
    image: bytes,
    once: Idempotency | None = None,
    pinned: str | None = None,
    *,
    waits: bool = False,
    compare_to: bytes | None = None,
) -> Explanation:
    """Check a request and queue it.

    With `pinned`, the model is the one of that revision, even if its id now means a newer version.
    """
    store = service.store
    if not image:
        raise SaliqError(Cause.INVALID_IMAGE, "image: the file is missing or empty.")
    asked.require_second(compare_to)
    if once and (earlier := store.explanations.repeated(once)):
        return earlier
    if (unfinished := store.backlog.unfinished(owner)) >= service.settings.max_queue:
        raise SaliqError(
            Cause.QUEUE_FULL, f"You have {unfinished} unfinished explanations, which is the limit."
        )
    if asked.priority is None:
        asked.priority = "interactive" if waits or unfinished < FEW else "batch"
    request, model, secrets = admit(service, asked, pinned)
    range = range_of(request)
    # A gate may have a range of its own, which only a worker can ask it for.
    range_to_come = not range and request.spec is not None and request.spec.protocol == "gate"
    with room_to_decode(image):
        small = imaging.thumbnail(image, THUMBNAIL_SIDE, range=range, range_to_come=range_to_come)
    size = small.info["size"]
    inputs = {"image": image, THUMBNAIL: pictures.jpeg(small, THUMBNAIL_SIDE)}
    if compare_to is not None:
        with about_field("compare_to"), room_to_decode(compare_to):
            imaging.check(compare_to, range=range, range_to_come=range_to_come)
        inputs["compare_to"] = compare_to
    if asked.box and not expected_region.touches(asked.box, size):
        raise SaliqError(Cause.INVALID_REQUEST, "box: it lies outside the image.")
    if asked.expected:
        whole = Region(x=0, y=0, width=size[0], height=size[1])
        with room_to_decode_mask(asked.expected):
            expected_region.inside(asked.expected, size, whole, (1, 1))
    files = {f"{use}/url": url.model_dump_json().encode() for use, url in secrets.items()}
    version, revision = (model.version, model.revision) if model else (None, "")
    explanation = Explanation(key=owner or None, model_version=version, request=request)
    entry = Entry(explanation, owner, revision)
    explanation = store.explanations.submit(entry, files | inputs, once)
    log.info("Accepted.", extra={"explanation": explanation.id, "key": owner or None})
    return explanation


def admit(
    service: Service, asked: ExplanationRequest, pinned: str | None = None
) -> tuple[ExplanationRequest, Model | None, dict[str, Endpoint]]:
    """Return the request as it is shown, any registered model, and its URLs with their secrets."""
    service.store.installation.require_sound()
    secrets = {}
    if asked.webhook is not None:
        secrets[WEBHOOK] = Endpoint.of(asked.webhook, {}, "webhook")
        service.hosts.check(asked.webhook)
        asked.webhook = secrets[WEBHOOK].public_url
    if asked.url is not None:
        asked.require_weights(False)
        secrets[ENDPOINT], asked.spec = admit_url(
            asked.url, asked.spec or ModelSpec(), service.hosts
        )
        asked.url = secrets[ENDPOINT].public_url
        return asked, None, secrets
    model = _model(service.store, asked.model or "", pinned)
    asked.require_weights(not model.url)
    if model.url:
        service.hosts.check(model.url)
    return planning.budgeted(asked, model.spec)[0], model, secrets


def _model(store: Store, name: str, pinned: str | None) -> Model:
    """Return the version that the name means now, or else the one of the pinned revision."""
    if pinned and (model := find_revision(store, name, pinned)):
        return model
    if (model := find_model(store, name)) is None:
        raise SaliqError(Cause.UNKNOWN_MODEL, missing(store, name))
    if pinned:
        raise SaliqError(Cause.CONFLICT, "The model has been replaced since this work began.")
    return model


def range_of(request: ExplanationRequest) -> SampleRange | None:
    """Return the request's range. One for a URL has it only in its spec until a worker begins."""
    return request.range or (request.spec.range if request.spec else None)


def fingerprint(asked: ExplanationRequest, image: bytes) -> str:
    """Return what a repeat of the request has in common with it. Its file's name may differ."""
    if "name" not in asked.model_fields_set:
        asked = asked.model_copy(update={"name": None})
    headers = sorted(asked.spec.headers.items()) if asked.spec else []  # No dump holds them.
    return sha256(sha256(image).digest() + to_json([asked, headers])).hexdigest()
