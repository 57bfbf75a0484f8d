"""What a page needs to draw an explanation: the photograph, and the map as a layer."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response

from saliq import imaging
from saliq.rendering import pictures, views
from saliq_schemas.views import Adjustment, View
from saliq_service.api.intake import DECODING, range_of
from saliq_service.api.routes import Existing, Stored, require_result

router = APIRouter(prefix="/v1/explanations", tags=["results"])


@router.get(
    "/{id}/preview.jpg", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def preview(explanation: Existing, store: Stored) -> Response:
    """Get the upright image, at most 1,024 pixels a side, whatever its own format."""
    with DECODING:
        stored = store.explanations.file(explanation.id, "image")
        image = imaging.decode(stored, pictures.SIDE, range=range_of(explanation.request))
    file = pictures.jpeg(image, pictures.SIDE)
    return Response(file, media_type="image/jpeg", headers={"Cache-Control": "private"})


@router.get("/{id}/view")
def view(explanation: Existing, store: Stored, wanted: Annotated[Adjustment, Query()]) -> View:
    """Get the picture's colours alone, with their legend."""
    require_result(explanation)
    with DECODING:
        return views.view(partial(store.explanations.file, explanation.id), wanted)
