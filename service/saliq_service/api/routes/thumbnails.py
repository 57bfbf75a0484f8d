"""An explanation's thumbnail."""

from fastapi import APIRouter, Request, Response

from saliq import imaging
from saliq.rendering import pictures
from saliq.stored_maps import Read
from saliq_schemas.errors import NotFound
from saliq_schemas.explanations import THUMBNAIL
from saliq_service.api.intake import THUMBNAIL_SIDE, range_of
from saliq_service.api.routes import Existing, Stored, in_turn
from saliq_service.api.routes.views import JPEG, PRIVATE, drawn

router = APIRouter(prefix="/v1/explanations", tags=["results"])


@router.get(f"/{{id}}/{THUMBNAIL}", response_class=Response, responses={200: JPEG})
async def thumbnail(request: Request, explanation: Existing, store: Stored) -> Response:
    """Get the upright image, at most 256 pixels a side. It is there from the submission on."""

    def draw(read: Read) -> bytes:
        image = imaging.decode(read("image"), THUMBNAIL_SIDE, range=range_of(explanation.request))
        return pictures.jpeg(image, THUMBNAIL_SIDE)

    try:
        file = await in_turn(request, "reading", store.explanations.file, explanation.id, THUMBNAIL)
    except NotFound:
        file = await drawn(request, explanation, draw)  # saliq 0.1.0 stored none.
    return Response(file, 200, PRIVATE, "image/jpeg")
