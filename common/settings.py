"""The base of every config section, so that flags, TOML and Python share one validation."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from reacharm.common.errors import InputError, unknown_name

# A schema names a bound in JSON's way, or in pydantic's if the field has a validator of its own.
_BOUNDS = {
    "minimum": "at least",
    "ge": "at least",
    "exclusiveMinimum": "above",
    "gt": "above",
    "maximum": "at most",
    "le": "at most",
    "exclusiveMaximum": "below",
    "lt": "below",
}


def _whole_number(value: Any) -> Any:
    """Let text such as "1e6" count as an integer."""
    is_scientific = isinstance(value, str) and re.fullmatch(r"-?\d+\.?\d*[eE]\+?\d+", value)
    return float(value) if is_scientific else value


Count = Annotated[int, BeforeValidator(_whole_number)]


class Settings(BaseModel):
    """Immutable, validated settings. A field's docstring is its help text."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_pydantic_lets_pass(cls, values: Any) -> Any:
        for key, value in values.items() if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown_name("setting", str(key), cls.model_fields))
            kind = cls.model_fields[key].annotation
            if isinstance(value, bool) and not {bool, Any} & {
                kind,
                *get_args(kind),
            }:  # it would count as 0 or 1
                raise ValueError(f"{key} is not a switch, but got {str(value).lower()}.")
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any], section: str = "") -> Self:
        """Validate `values`, reporting the first mistake as one sentence."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first, *others = error.errors()
        place = first["loc"]
        # A value that fits no part of a union gives an error for each part, named after that part.
        same_value = [
            other for other in others if other["loc"][:-1] == place[:-1] and other["input"] is first["input"]
        ]
        if first["type"] == "value_error":
            message = first["msg"].removeprefix("Value error, ")
        elif first["type"].startswith(("greater_than", "less_than")) and len(place) == 1:
            message = f"must be {cls._range_of(str(place[0]))}, but got {first['input']}."
        elif first["type"] == "missing" and isinstance(place[-1], int):
            place, message = place[:-1], f"has too few values: {first['input']!r}."
        elif same_value and same_value[-1]["type"] == "literal_error" and len(place) > 1:
            names = same_value[-1]["ctx"]["expected"]
            place, message = place[:-1], f"must be a number, {names}, but got {first['input']!r}."
        else:
            message = f"{first['msg']}, but got {first['input']!r}."
        where = ".".join(str(part) for part in (section, *place) if part != "")
        raise InputError(f"{where}: {message}" if where else message)

    @classmethod
    def known(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `values` that this section has a setting for."""
        return {name: value for name, value in values.items() if name in cls.model_fields}

    @classmethod
    def _range_of(cls, name: str) -> str:
        schema = cls.model_json_schema()["properties"][name]
        bounds = schema | schema.get("anyOf", [{}])[0]
        return " and ".join(f"{words} {bounds[key]:,}" for key, words in _BOUNDS.items() if key in bounds)
