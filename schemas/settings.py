"""The operator's settings, read from SALIQ_* environment variables."""

from typing import Literal

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SALIQ_", env_ignore_empty=True)

    redis_url: str = "redis://127.0.0.1:6379"
    blob_url: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int | None = Field(None, ge=1)
    warm_models: int = Field(3, ge=1)
