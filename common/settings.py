"""The base of every config section, so that flags, TOML and Python share one validation."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from reacharm.common.errors import InputError, unknown_name


class Settings(BaseModel):
    """Immutable, validated settings. A field's docstring is its help text."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(unknown_name("setting", str(key), cls.model_fields))
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, reporting the first mistake as one sentence."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(str(part) for part in first["loc"])
            if first["type"] == "value_error":
                message = first["msg"].removeprefix("Value error, ")
            else:
                message = f"{first['msg']}, but got {first['input']!r}."
            raise InputError(f"{where}: {message}" if where else message) from None
