"""Refusing other sites' pages and proxies, where the service asks for no key.

Such a service trusts its callers, and even calls URLs on its own machine for them.
"""

import re

from starlette.datastructures import Headers

from saliq_schemas.endpoints import is_loopback
from saliq_schemas.errors import Cause, SaliqError


def require_local(headers: Headers, allowed_origins: list[str]) -> None:
    host, origin = headers.get("host", "localhost"), headers.get("origin")
    # Another site can point its own name at 127.0.0.1, and then is its own origin.
    if not is_loopback(re.sub(r":\d+$", "", host).strip("[]").lower()):
        refusal = "This service is on loopback, so the Host header must name loopback."
    elif "x-forwarded-for" in headers or "forwarded" in headers:
        refusal = "This request came through a proxy. That needs SALIQ_REQUIRE_KEYS=true."
    elif origin not in allowed_origins and _from_another_site(headers, host, origin):
        refusal = "Requests made by another site's pages are refused: see SALIQ_CORS_ORIGINS."
    else:
        return
    raise SaliqError(Cause.FORBIDDEN, refusal)


def _from_another_site(headers: Headers, host: str, origin: str | None) -> bool:
    if origin is not None:
        return origin.partition("://")[2] != host
    # An <img> or a frame sends no Origin. A link that the user follows is the user's own request.
    elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return elsewhere and headers.get("sec-fetch-dest") != "document"
