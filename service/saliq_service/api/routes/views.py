"""Pictures that are drawn on request: the photographs, the map as a layer, and the figure."""

from collections.abc import Callable
from functools import cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from saliq import imaging
from saliq.rendering import figure, pictures, views
from saliq.stored_maps import Read
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import Explanation
from saliq_schemas.plans import LegOptions
from saliq_schemas.views import Adjustment, PictureAdjustment, View
from saliq_service.api.child_process import in_child_process
from saliq_service.api.decoding import SMALL_PIXELS, room_to_decode
from saliq_service.api.intake import range_of
from saliq_service.api.lanes import in_thread, while_connected
from saliq_service.api.routes import Existing, Value, in_turn, require_result, service_of

router = APIRouter(prefix="/v1/explanations", tags=["results"])

PRIVATE = {"Cache-Control": "private"}
JPEG: dict[str, Any] = {"content": {"image/jpeg": {}}}
PNG: dict[str, Any] = {"content": {"image/png": {}}}
FEW_CELLS = 40 * 40
"""LEG-TV is solved on such a grid sooner than a process starts. The finest takes many seconds."""


async def drawn(request: Request, explanation: Explanation, draw: Callable[[Read], bytes]) -> bytes:
    """Return what a function makes of the explanation's images and its other files."""
    store = (await service_of(request)).store
    read = cache(partial(store.explanations.file, explanation.id))

    def with_room() -> bytes:
        with room_to_decode(*map(read, _images(explanation))):
            return draw(read)

    return await in_turn(request, "drawing", with_room)


def _images(explanation: Explanation) -> list[str]:
    return ["image", "compare_to"] if explanation.request.compare_to else ["image"]


@router.get("/{id}/preview.jpg", response_class=Response, responses={200: JPEG})
async def preview(request: Request, explanation: Existing) -> Response:
    """Get the upright image, at most 1,024 pixels a side, whatever its own format."""
    return await _as_jpeg(request, explanation, "image")


@router.get("/{id}/compare-to.jpg", response_class=Response, responses={200: JPEG})
async def compare_to(request: Request, explanation: Existing) -> Response:
    """Get an embedding's second image in the same way."""
    if not explanation.request.compare_to:
        raise SaliqError(Cause.NOT_FOUND, "This request has no compare_to.")
    return await _as_jpeg(request, explanation, "compare_to")


async def _as_jpeg(request: Request, explanation: Explanation, name: str) -> Response:
    def draw(read: Read) -> bytes:
        image = imaging.decode(read(name), pictures.SIDE, range=range_of(explanation.request))
        return pictures.jpeg(image, pictures.SIDE)

    return Response(await drawn(request, explanation, draw), 200, PRIVATE, "image/jpeg")


@router.get("/{id}/view")
async def view(
    request: Request, explanation: Existing, wanted: Annotated[Adjustment, Query()]
) -> View:
    """Get the picture's colours alone, with their legend."""
    if _is_slowly_solved(explanation, wanted):
        return await _solved_apart(request, explanation, partial(views.view, wanted=wanted))
    read = partial((await service_of(request)).store.explanations.file, explanation.id)
    return await in_turn(request, "drawing", views.view, read, wanted)


@router.get("/{id}/view/overlay.png", response_class=Response, responses={200: PNG})
async def view_overlay(
    request: Request, explanation: Existing, wanted: Annotated[PictureAdjustment, Query()]
) -> Response:
    """Get a view over the photograph. Unlike overlay.png, it is not signed."""
    return await _view_as_png(request, explanation, wanted, views.overlay_png)


@router.get("/{id}/view/figure.png", response_class=Response, responses={200: PNG})
async def view_figure(
    request: Request, explanation: Existing, wanted: Annotated[PictureAdjustment, Query()]
) -> Response:
    """Get a view as a figure, whose caption says what was adjusted."""
    return await _view_as_png(request, explanation, wanted, views.figure_png)


async def _view_as_png(
    request: Request, explanation: Explanation, wanted: Adjustment, draw: Callable[..., bytes]
) -> Response:
    run = _solved_apart if _is_slowly_solved(explanation, wanted) else drawn
    picture = await run(request, explanation, partial(draw, wanted=wanted))
    return Response(picture, 200, PRIVATE, "image/png")


async def _solved_apart(
    request: Request, explanation: Explanation, draw: Callable[[Read], Value]
) -> Value:
    """Draw in a process of its own, which is ended if the caller hangs up."""
    service = await service_of(request)
    read = partial(service.store.explanations.file, explanation.id)
    names = "record", "arrays.npz", *_images(explanation)
    async with while_connected(request), service.turn("solving"):
        files = {name: await in_thread(read, name) for name in names}
        return await in_child_process(draw, files.__getitem__)


def _is_slowly_solved(explanation: Explanation, wanted: Adjustment) -> bool:
    """A fine grid is slow, and the pixel basis also needs the image at its full size."""
    result, options = require_result(explanation), explanation.request.options
    if wanted.penalty is None or not isinstance(options, LegOptions):
        return False  # Another method's penalty is refused at once.
    width, height = result.image_size or (0, 0)
    large_image = options.basis == "pixel" and width * height > SMALL_PIXELS
    return large_image or not 0 < options.cells <= FEW_CELLS


@router.get("/{id}/figure.png", name="figure", response_class=Response, responses={200: PNG})
async def titled_figure(request: Request, explanation: Existing) -> Response:
    """Get the overlay with the class, its probability and a colour bar."""
    require_result(explanation)
    return Response(await drawn(request, explanation, figure.render), 200, PRIVATE, "image/png")
