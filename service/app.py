"""The HTTP API."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from schemas.models import ModelSpec
from service import problems
from service.routes import explanations, health, models, results
from store import Store


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the one schema that only a hand-parsed request body refers to."""
        document = super().openapi()
        spec = ModelSpec.model_json_schema(ref_template="#/components/schemas/{model}")
        del spec["$defs"]
        document["components"]["schemas"]["ModelSpec"] = spec
        return document


def create_app(store: Store) -> FastAPI:
    app = _Api(
        title="saliq",
        summary="Black-box saliency maps with error bars",
        version=version("saliq"),
        responses=problems.DOCUMENTED,
        redoc_url=None,
    )
    app.state.store = store
    problems.install(app)
    for routes in (explanations, results, models, health):
        app.include_router(routes.router)
    return app
