"""The base of every schema."""

from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)


class Schema(BaseModel):
    """A type that refuses unknown fields, so that a misspelt option is no silent default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def refused_with(message: str) -> WrapValidator:
    """Declare the one message for whatever is wrong with a value, as in `Annotated[str, …]`."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(message) from None

    return WrapValidator(validate)


def omitted_if_none(**arguments: Any) -> Any:
    """Declare an optional field that is left out of the JSON while it has no value.

    Digests of a spec's or a request's JSON seed a gate's draws and recognise a repeated request, so
    a new field must not change the JSON of those that do not use it.
    """
    return Field(None, exclude_if=lambda value: value is None, **arguments)
