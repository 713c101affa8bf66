"""Flags from settings. They pass text on untouched, so that pydantic is the only validation."""

import argparse
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from types import UnionType
from typing import Any, Literal, NoReturn, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from reacharm.common.errors import InputError, unknown_name


class Parser(argparse.ArgumentParser):
    """Gives only the flags that were typed, and reports a mistake in one line."""

    def __init__(self, command: str, description: str | None) -> None:
        super().__init__(
            f"reacharm {command}",
            "%(prog)s [options]",
            description,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        self._negative_number_matcher = re.compile(r"^-\.?\d")  # argparse takes -1e-3 for a flag

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")

    def given(self, arguments: list[str]) -> dict[str, Any]:
        flags = self._option_string_actions
        for flag in (argument.split("=")[0] for argument in arguments if re.match(r"--\w", argument)):
            if flag not in flags and (nearest := get_close_matches(flag, flags, n=1)):
                raise InputError(unknown_name("option", flag, nearest))
            if flag not in flags:
                self.error(f"Unknown option {flag!r}")
        found, unknown = self.parse_known_args(arguments)
        if unknown:
            self.error(f"Unexpected {unknown[0]!r}")
        values = vars(found)
        if "xacro_args" in values:
            values["xacro_args"] = dict(values["xacro_args"])
        return values

    def add_settings(self, title: str, fields: Mapping[str, FieldInfo], skip: Iterable[str] = ()) -> None:
        group = self.add_argument_group(title)
        for name, field in fields.items():
            if name == "xacro_args":
                group.add_argument(
                    "--xacro-arg",
                    dest=name,
                    action="append",
                    type=_key_and_value,
                    metavar="K=V",
                    help=_help(field),
                )
            elif name not in skip:
                shape = _SPECIAL_SHAPES.get(name, {})
                flag = "--ignore-pair" if name == "ignore_pairs" else f"--{name.replace('_', '-')}"
                group.add_argument(flag, dest=name, help=_help(field), **_shape(field.annotation) | shape)

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="Print the result as JSON, and nothing else.")


class _Corners(argparse.Action):
    """Points in threes, after one flag or several."""

    def __call__(self, parser: Any, found: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        points = [values[first : first + 3] for first in range(0, len(values), 3)]
        setattr(found, self.dest, getattr(found, self.dest, []) + points)


class _Ranges(argparse.Action):
    """A name and one or two numbers, after each flag."""

    def __call__(self, parser: Any, found: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        setattr(found, self.dest, getattr(found, self.dest, {}) | {values[0]: values[1:]})


_SPECIAL_SHAPES: dict[str, dict[str, Any]] = {
    "ignore_pairs": {"nargs": 2, "metavar": ("A", "B")},
    "mount_rpy": {"metavar": ("ROLL", "PITCH", "YAW")},
    "obstacles": {"nargs": None, "metavar": "SCENE"},
    "vary": {"action": _Ranges, "nargs": "+", "metavar": ("NAME LOW", "HIGH")},
    "target": {"metavar": ("X Y Z", "QUATERNION")},
}


def _shape(annotation: Any) -> dict[str, Any]:
    """How many values a flag takes, and what its help calls them."""
    if get_origin(annotation) in (Union, UnionType):
        annotation = get_args(annotation)[0]
    parts = get_args(annotation)
    if annotation is bool:
        return {"action": argparse.BooleanOptionalAction}
    if get_origin(annotation) is Literal:
        return {"metavar": "|".join(map(str, parts))}
    if get_origin(annotation) is not tuple:
        return {"metavar": "VALUE"}
    if get_origin(parts[0]) is tuple and ... not in parts:
        return {"action": _Corners, "nargs": "+", "metavar": "X Y Z"}
    if get_origin(parts[0]) is tuple:
        return {"action": "append"} | _shape(parts[0])
    return {"nargs": "+", "metavar": "N"} if ... in parts else {"nargs": 3, "metavar": ("X", "Y", "Z")}


def _help(field: FieldInfo) -> str:
    return (field.description or "").replace("%", "%%")


def _key_and_value(text: str) -> tuple[str, str]:
    """K=V, or K:=V as ROS writes it."""
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form K=V")
    return key.removesuffix(":"), value
