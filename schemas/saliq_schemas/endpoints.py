"""A prediction URL with its credentials, and the rule on which hosts may be called."""

import json
import re
from base64 import b64encode
from dataclasses import dataclass
from hashlib import sha256
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from pydantic import Field

from saliq_schemas.base import Schema
from saliq_schemas.errors import Cause, SaliqError

if TYPE_CHECKING:
    from httpx2 import URL

LOOPBACK = "loopback"
HUB = "hf://"
"""This prefix marks a model's name as that of a Hugging Face repository."""
SHORTEST_SECRET = 4
TOKEN = re.compile(r"(?<=/)(?=[^/]*?(?:[^\W_]{20}|(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}))[^/]+")
"""It finds a part of a path that holds a UUID, or 20 letters and digits in a row, as secrets do."""
RESERVED_HEADERS = {"host", "content-length", "transfer-encoding"}


def _parse(url: str) -> "URL":
    """Parse the URL as the HTTP client will, and raise ValueError if that cannot be done."""
    from httpx2 import URL, InvalidURL  # It is slow to import, and a local model needs none of it.

    try:
        return URL(url)
    except InvalidURL as error:
        raise ValueError(str(error)) from None


def _is_web_url(url: str) -> bool:
    try:
        parsed = _parse(url)
        if parsed.scheme not in ("http", "https") or not parsed.host:
            return False
    except ValueError:
        return False
    # An unescaped / ? or # in a password would move it out of the part that is hidden.
    if "@" in parsed.fragment or (parsed.port and b"@" in parsed.raw_path):
        return False
    return 0 < (parsed.port or 80) < 2**16


class Endpoint(Schema):
    """Everything here may be secret. It is stored apart, and only `public_url` is ever shown."""

    url: str = Field(repr=False)
    headers: dict[str, str] = Field(repr=False)

    @classmethod
    def of(cls, url: str, headers: dict[str, str], field: str = "url") -> "Endpoint":
        """Check the URL and its headers. A refusal names the URL as `field`."""
        if not _is_web_url(url):
            raise SaliqError(
                Cause.INVALID_REQUEST,
                f"{field}: an http or https URL is needed, with any @ / ? # in it percent-encoded.",
            )
        if RESERVED_HEADERS & {name.lower() for name in headers}:
            raise SaliqError(
                Cause.INVALID_REQUEST,
                f"spec.headers: saliq sets {sorted(RESERVED_HEADERS)} itself.",
            )
        return cls(url=url, headers=headers)

    @property
    def public_url(self) -> str:
        """This is the URL without its credentials, its query and any token in its path."""
        url = _parse(self.url).copy_with(userinfo=b"", query=None, fragment=None)
        path = TOKEN.sub(
            lambda token: f"hidden-{sha256(token[0].encode()).hexdigest()[:8]}",
            url.raw_path.decode(),
        )
        return str(url.copy_with(raw_path=path.encode()) if TOKEN.search(url.path) else url)

    def scrub(self, text: str) -> str:
        """Return text from the endpoint, less any credential that it echoes."""
        url = _parse(self.url)
        secrets = {url.username, url.password, *url.params.keys()}
        secrets |= set(TOKEN.findall(url.path))
        secrets |= {value for _, value in url.params.multi_items()}
        secrets |= set(url.query.decode().replace("=", "&").split("&"))
        if url.userinfo:
            secrets.add(b64encode(f"{url.username}:{url.password}".encode()).decode())
        for value in self.headers.values():
            secrets |= {value, *value.replace(";", " ").replace("=", " ").split()}
        spellings = {
            spelling
            for secret in secrets
            for spelling in (secret, quote(secret, ""), unquote(secret), json.dumps(secret)[1:-1])
        }
        for spelling in sorted(spellings, key=len, reverse=True):
            if len(spelling) >= SHORTEST_SECRET:
                text = text.replace(spelling, "[hidden]")
        return text


def is_url(name: str) -> bool:
    return "://" in name and not name.startswith(HUB)


def is_loopback(host: str) -> bool:
    """Judge a host by its name alone, so that no DNS answer can turn another name into loopback."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class HostRule:
    allowed: list[str]
    """Each is a host, a host:port, or `loopback`."""

    @classmethod
    def for_service(cls, shared: bool, named: list[str] | None) -> "HostRule":
        """Allow the named hosts. If none are named, allow loopback unless the service is shared."""
        if named is not None:
            return cls(named)
        return cls([] if shared else [LOOPBACK])

    @classmethod
    def recheck(cls, named: list[str] | None, url: str) -> None:
        """Check a URL in a worker. The API has checked it, but perhaps under an older rule."""
        if named is not None:
            cls(named).check(url)

    def check(self, url: str) -> None:
        parsed = _parse(url)
        host = f"[{parsed.host}]" if ":" in parsed.host else parsed.host
        port = parsed.port or (443 if parsed.scheme == "https" else 80)
        names = {f"{host}:{port}"} | ({host, parsed.host} - {LOOPBACK})
        if is_loopback(parsed.host):
            names.add(LOOPBACK)
        if not names & {entry.lower() for entry in self.allowed}:
            raise SaliqError(
                Cause.HOST_NOT_ALLOWED,
                f"This service may not call {host}:{port}. "
                f"Its operator can allow that with --allow-host {host}.",
            )
