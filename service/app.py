"""The HTTP API."""

from importlib.metadata import version

from fastapi import FastAPI

from schemas.endpoints import HostRule, is_loopback
from service import problems
from service.routes import explanations, health, models, results
from service.same_site import SameSite
from store import Store


def create_app(store: Store, bound_to: str, allow_hosts: list[str] | None) -> FastAPI:
    app = FastAPI(
        title="saliq",
        summary="Black-box saliency maps with error bars",
        version=version("saliq"),
        responses=problems.DOCUMENTED,
        redoc_url=None,
    )
    app.state.store = store
    app.state.hosts = HostRule.for_service(bound_to, allow_hosts)
    problems.install(app)
    app.add_middleware(SameSite, loopback=is_loopback(bound_to))
    for routes in (explanations, results, models, health):
        app.include_router(routes.router)
    return app
