"""The base of every schema."""

from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """Refuses unknown fields, so that a misspelt option is an error and not a silent default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
