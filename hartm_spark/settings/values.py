"""The types of the settings' values, and the short ways to write them."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Amount = Annotated[float, Field(ge=0, le=1e12)]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Share = Annotated[float, Field(gt=0, le=1)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def as_list(value: Any) -> Any:
    """Let text with commas, one value or none stand for a list."""
    if value is None:
        return []
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return [value] if isinstance(value, int | float | dict) else value


Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]


def shorthand(key: str) -> BeforeValidator:
    """Let a bare value stand for ``{key: value}``."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict | BaseModel) else {} if value is None else {key: value}
    )
