"""The HTTP API."""

from importlib.metadata import version
from threading import Event

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from saliq_schemas.endpoints import HostRule, is_loopback
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.settings import Settings
from saliq_service import problems
from saliq_service.api import openapi
from saliq_service.api.access.guard import DOCS, Guard
from saliq_service.api.routes import (
    admin,
    audit_files,
    audits,
    comparisons,
    dashboard,
    docs_page,
    evidence,
    explanations,
    health,
    kserve,
    listing,
    me,
    metrics,
    models,
    previews,
    results,
    submissions,
    thumbnails,
    views,
)
from saliq_service.api.service import Service
from saliq_store import Store

ROUTES = (
    submissions,
    listing,
    explanations,
    previews,
    results,
    thumbnails,
    views,
    evidence,
    audits,
    audit_files,
    comparisons,
    models,
    kserve,
    me,
    admin,
    health,
    metrics,
    docs_page,
    dashboard,
)
"""The page at /docs lists them in this order."""


def for_address(settings: Settings, bound_to: str) -> Settings:
    """Return the settings, with the defaults that depend on who can reach the service."""
    keyed = settings.require_keys or not is_loopback(bound_to)
    if "*" in settings.cors_origins and not keyed:
        raise SaliqError(
            Cause.INVALID_REQUEST,
            "SALIQ_CORS_ORIGINS=* would let every site in. Name origins, or require keys.",
        )
    hosts = HostRule.for_service(keyed, settings.allow_hosts).allowed
    return settings.model_copy(update={"require_keys": keyed, "allow_hosts": hosts})


def create_app(store: Store, settings: Settings, stopping: Event) -> FastAPI:
    """Build the API with settings from `for_address`. Held replies end once `stopping` is set."""
    app = FastAPIOffline(
        title="saliq",
        summary="Black-box saliency maps with error bars",
        version=version("saliq"),
        responses=problems.DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
        redoc_url=None,
        static_url=f"{DOCS}/static",
        swagger_ui_parameters={"validatorUrl": None, "url": docs_page.DOCUMENT},
    )
    app.state.service = Service(store, settings, HostRule(settings.allow_hosts or []), stopping)
    problems.install(app)
    app.add_middleware(Guard, keys=store.keys, settings=settings)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["*"],
            expose_headers=["Location", "Retry-After"],
        )
    for routes in ROUTES:
        app.include_router(routes.router)
    openapi.finish(app.openapi(), keys_required=settings.require_keys)
    return app
