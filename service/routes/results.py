"""An explanation's files."""

from pathlib import PurePath

from fastapi import APIRouter, Response

from schemas.errors import Cause, SaliqError
from schemas.explanations import FILE_LINKS, ResultFile
from service.routes import Stored
from service.routes.explanations import Existing
from workers.result_files import map_json

router = APIRouter(prefix="/v1/explanations", tags=["results"])

MEDIA_TYPES = {".png": "image/png", ".json": "application/json"}


def _add_route(link: str, name: ResultFile) -> None:
    media_type = MEDIA_TYPES.get(PurePath(name).suffix, "application/octet-stream")

    @router.get(
        f"/{{id}}/{name}",
        name=link,
        response_class=Response,
        responses={200: {"content": {media_type: {}}}},
    )
    def download(explanation: Existing, store: Stored) -> Response:
        if explanation.result is None:
            raise SaliqError(
                Cause.CONFLICT, f"There is no {name}: the status is {explanation.status}."
            )
        if link not in explanation.files:
            raise SaliqError(Cause.NOT_FOUND, f"{explanation.request.method} makes no {name}.")
        data = store.explanations.file(explanation.id, "map.npy" if name == "map.json" else name)
        if name == "map.json":
            data = map_json(data, explanation.result.map_kind)
        return Response(data, media_type=media_type)


for _link, _name in FILE_LINKS.items():
    _add_route(_link, _name)
