"""The base of every config section, so that flags, TOML and Python share one validation."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from reacharm.common.errors import InputError, unknown_name

_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}


def _whole_number(value: Any) -> Any:
    """Let text such as "1e6" count as an integer."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\+?\d+", value) else value


Count = Annotated[int, BeforeValidator(_whole_number)]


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
    def parse(cls, values: Mapping[str, Any], section: str = "") -> Self:
        """Validate `values`, reporting the first mistake as one sentence."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
        where = ".".join(str(part) for part in (section, *first["loc"]) if part != "")
        if first["type"] == "value_error":
            message = first["msg"].removeprefix("Value error, ")
        elif first["type"].startswith(("greater_than", "less_than")) and len(first["loc"]) == 1:
            message = f"must be {cls._range_of(str(first['loc'][0]))}, but got {first['input']}."
        else:
            message = f"{first['msg']}, but got {first['input']!r}."
        raise InputError(f"{where}: {message}" if where else message)

    @classmethod
    def _range_of(cls, name: str) -> str:
        schema = cls.model_json_schema()["properties"][name]
        bounds = schema.get("anyOf", [schema])[0]
        return " and ".join(f"{words} {bounds[key]:,}" for key, words in _BOUNDS.items() if key in bounds)
