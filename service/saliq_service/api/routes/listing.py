"""GET /v1/explanations"""

from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from pydantic import Field

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import ExplanationPage
from saliq_schemas.filters import Filters
from saliq_schemas.naming import METADATA_PREFIX
from saliq_service.api.openapi import documented_query
from saliq_service.api.routes import Calling, Stored, in_turn
from saliq_service.fields import validated

router = APIRouter(prefix="/v1/explanations", tags=["explanations"])


class ListQuery(Filters):
    limit: int = Field(50, ge=1, le=500, description="The most explanations on a page.")
    before: str | None = Field(None, pattern=r"^[0-9]+-\w+$", description="From `next`.")


@router.get(
    "",
    response_model=ExplanationPage,
    openapi_extra=documented_query(ListQuery, leave_out="metadata"),
)
async def list_explanations(request: Request, store: Stored, caller: Calling) -> Response:
    """List the explanations that pass all the filters, the newest first.

    `metadata.KEY=VALUE` is a filter too, for any key. `next` leads to the following page.
    """
    query = validated(ListQuery, _fields(request))

    def page() -> str:
        items, position = store.listing.page(caller.visible_owner, query, query.limit, query.before)
        following = urlencode(query.as_query() | {"before": position})
        path = f"{router.prefix}?{following}" if position else None
        return ExplanationPage(items=items, next=path).model_dump_json()

    return Response(await in_turn(request, "reading", page), media_type="application/json")


def _fields(request: Request) -> dict[str, Any]:
    """A blank parameter is no filter, but a blank value of the metadata is a value."""
    fields: dict[str, Any] = {}
    metadata = {}
    if len(request.query_params.multi_items()) > len(request.query_params):
        raise SaliqError(Cause.INVALID_REQUEST, "Each filter takes one value, and is given once.")
    for name, value in request.query_params.items():
        if name.startswith(METADATA_PREFIX):
            metadata[name.removeprefix(METADATA_PREFIX)] = value
        elif name == "metadata":
            raise SaliqError(Cause.INVALID_REQUEST, "metadata: filter by metadata.KEY=VALUE.")
        elif value:
            fields[name] = value
    return fields | {"metadata": metadata}
