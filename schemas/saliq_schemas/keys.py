"""API keys, and what they may be traded for."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from saliq_schemas.base import Schema


class Key(Schema):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
    admin: bool = False
    sha256: str | None = Field(None, description="Of the key itself. Null once it is revoked.")


class SignedLinks(Schema):
    expires_at: datetime
    links: dict[str, str] = Field(description="The explanation's files, to be had without a key.")


class WebhookSecret(Schema):
    secret: str
