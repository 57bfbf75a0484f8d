"""API keys, for a service and for a gate, and what they may be traded for."""

import secrets
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Literal

from pydantic import Field

from saliq_schemas.base import Schema, refused_with
from saliq_schemas.errors import Cause, SaliqError

KeyName = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"),
    refused_with(
        "use up to 64 letters, digits, dashes and underscores, and begin with a letter or a digit"
    ),
]
Role = Literal["admin", "user", "read-only"]


def new_key(prefix: str) -> tuple[str, str]:
    """Return a new key, which is shown once, and its digest, which is all that is stored."""
    key = f"{prefix}_{secrets.token_urlsafe(32)}"
    return key, digest(key)


def digest(key: str) -> str:
    """Return the key's SHA-256. A key has 256 random bits, so a slow hash would add nothing."""
    return sha256(key.encode()).hexdigest()


def bearer_key(authorization: str) -> str | None:
    """Return the key in an Authorization header, or None if the header has another scheme."""
    scheme, _, key = authorization.partition(" ")
    return key.strip() if scheme.lower() == "bearer" else None


def key_needed(kind: str, advice: str = "") -> SaliqError:
    """Return the refusal of a request that has no working key."""
    detail = f"Send {kind} as `Authorization: Bearer KEY`. {advice}"
    return SaliqError(Cause.UNAUTHORIZED, detail.rstrip())


def no_key(name: str) -> SaliqError:
    return SaliqError(Cause.NOT_FOUND, f"There is no key {name!r}.")


class Key(Schema):
    name: KeyName
    admin: bool = False
    read_only: bool = Field(False, exclude_if=lambda value: not value)
    sha256: str | None = Field(None, description="Of the key itself. Null once it is revoked.")

    @property
    def role(self) -> Role:
        return "read-only" if self.read_only else "admin" if self.admin else "user"


class Me(Schema):
    """Who the caller is, and what it may do."""

    name: str | None = Field(description="The key's name. Null if no key was needed.")
    role: Role
    may_submit: bool = Field(description="It may explain and audit, and cancel and erase its work.")
    may_manage_models: bool = Field(description="It may add, replace, export and delete models.")
    sees_all: bool = Field(description="It sees the explanations and audits of every key.")


class SignedLinks(Schema):
    expires_at: datetime
    links: dict[str, str] = Field(description="The explanation's files, to be had without a key.")


class WebhookSecret(Schema):
    secret: str
