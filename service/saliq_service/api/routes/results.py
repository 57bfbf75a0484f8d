"""An explanation's files."""

from datetime import timedelta
from functools import partial
from pathlib import PurePath
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import FILE_LINKS, ResultFile, now
from saliq_schemas.keys import SignedLinks
from saliq_schemas.limits import MAX_LINK_SECONDS
from saliq_service.api import replies
from saliq_service.api.access import links
from saliq_service.api.routes import Calling, Existing, Serving, Stored, in_turn, require_result
from saliq_service.api.routes.views import PRIVATE

router = APIRouter(prefix="/v1/explanations", tags=["results"])

BYTES = "application/octet-stream"
MEDIA_TYPES = {".png": "image/png", ".json": "application/json", "": "application/json"}


@router.post("/{id}/links")
def signed_links(
    explanation: Existing,
    store: Stored,
    caller: Calling,
    seconds: Annotated[int, Query(ge=1, le=MAX_LINK_SECONDS)] = 300,
) -> SignedLinks:
    """Get links to the explanation's files that need no key, for a short time."""
    require_result(explanation)
    expiry = now().replace(microsecond=0) + timedelta(seconds=seconds + 1)
    wanted = *explanation.files, "thumbnail", "preview", "compare_to", "figure", "report"
    paths = {link: path for link, path in explanation.links.items() if link in wanted}
    signed = {
        link: links.signed(store.keys, p, int(expiry.timestamp()), caller.sha256)
        for link, p in paths.items()
    }
    return SignedLinks(expires_at=expiry, links=signed)


@router.get("/{id}/image", response_class=Response, responses={200: {"content": {BYTES: {}}}})
async def image(request: Request, explanation: Existing, store: Stored) -> Response:
    """Get the image's file as it was sent, to ask another question about it."""
    require_result(explanation)
    file = await in_turn(request, "reading", store.explanations.file, explanation.id, "image")
    return replies.of_bytes(file, BYTES, PRIVATE | {"X-Content-Type-Options": "nosniff"})


def _add_route(link: str, name: ResultFile) -> None:
    media_type = MEDIA_TYPES.get(PurePath(name).suffix, BYTES)

    @router.get(
        f"/{{id}}/{name}",
        name=link,
        response_class=Response,
        responses={200: {"content": {media_type: {}}}},
    )
    async def download(request: Request, explanation: Existing, service: Serving) -> Response:
        result = require_result(explanation)
        if link not in explanation.files:
            raise SaliqError(
                Cause.NOT_FOUND, f"This request for {explanation.request.method} makes no {name}."
            )
        read = partial(service.store.explanations.file, explanation.id)

        def reply() -> Response:
            if name != "map.json":
                return replies.of_bytes(read(name), media_type, PRIVATE)
            rows = replies.MapRows(read("map.npy"))
            pieces = rows.after({"kind": result.map_kind, "shape": rows.shape})
            return replies.of_json(service, pieces, PRIVATE)

        return await in_turn(request, "reading", reply)


for _link, _name in FILE_LINKS.items():
    _add_route(_link, _name)
