"""The operator's settings, read from SALIQ_* environment variables."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SALIQ_", env_ignore_empty=True)

    redis_url: str = "redis://127.0.0.1:6379"
    blob_url: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int | None = Field(None, ge=1)
    warm_models: int = Field(3, ge=1)
    allow_hosts: Annotated[list[str] | None, NoDecode] = None

    @field_validator("allow_hosts", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value
