"""The operator's settings, read from SALIQ_* environment variables."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from saliq_schemas.base import refused_with

Origin = Annotated[
    str,
    Field(pattern=r"^(\*|https?://[^/]+)$"),
    refused_with("give origins such as https://example.com, with no slash at the end"),
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SALIQ_", env_ignore_empty=True)

    redis_url: str = "redis://127.0.0.1:6379"
    redis_may_lose_data: bool = False
    blob_url: str | None = None
    disk_reserve_mb: int = Field(64, ge=0)
    allow_hosts: Annotated[list[str] | None, NoDecode] = None
    log_level: Literal["INFO", "WARNING", "ERROR"] = "INFO"
    max_retry_wait: float = Field(5, gt=0)
    wake_seconds: float = Field(600, ge=0)

    # The command line's, where it uses no service
    signing_key_file: Path | None = None

    # The API's
    require_keys: bool = False
    cors_origins: Annotated[list[Origin], NoDecode] = []
    rate_limit: float | None = Field(None, gt=0)
    max_queue: int = Field(100_000, ge=1)

    # A worker's
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32"] = "auto"
    threads: int | None = Field(None, ge=1)
    at_once: int | None = Field(None, ge=1, le=256)
    warm_models: int = Field(3, ge=1)
    memory_mb: int | None = Field(None, ge=1)
    model_timeout: float = Field(120, ge=2)
    lease_seconds: float = Field(12, ge=1)
    renew_seconds: float = Field(60, ge=0)
    retention_days: float | None = Field(None, gt=0)

    @field_validator("allow_hosts", "cors_origins", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value
