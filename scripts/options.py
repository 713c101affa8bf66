"""Flags from settings. They pass text on untouched, so that pydantic is the only validation."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from difflib import get_close_matches
from types import UnionType
from typing import Any, Literal, NoReturn, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from reacharm.common.errors import InputError, unknown_name
from reacharm.envs.config import TaskConfig
from reacharm.experiments.runs.own_code import KINDS
from reacharm.robot.config import ArmConfig

Report = tuple[Any, str]
"""A command's result as JSON values, and as text."""


class Parser(argparse.ArgumentParser):
    """Gives only the flags that were typed, and reports a mistake in one line."""

    def __init__(self, command: str, description: str | None) -> None:
        self.flags: set[str] = set()
        super().__init__(
            f"reacharm {command}",
            "%(prog)s [options]",
            description,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        self.flags.update(names)
        return super().add_argument(*names, **options)

    def add_settings(self, title: str, fields: Mapping[str, FieldInfo], skip: Iterable[str] = ()) -> None:
        group = self.add_argument_group(title)
        for name, field in fields.items():
            if name not in skip:
                shape = _shape(field.annotation) | _SPECIAL_SHAPES.get(name, {})
                shape.setdefault("dest", name)
                text = f"{field.description or ''} {default_of(field)}".replace("%", "%%")
                flag = _OTHER_FLAGS.get(name, f"--{name.replace('_', '-')}")
                self.flags.update(group.add_argument(flag, help=text, **shape).option_strings)

    def add_arm_and_task(self) -> None:
        self.add_settings("arm", ArmConfig.model_fields, skip=("joints", "links"))
        self.add_settings("task", TaskConfig.model_fields, skip=("scales",))

    def add_run(self, help: str = "A run's folder.") -> None:
        self.add_argument("run", metavar="RUN", help=help)
        for kind in KINDS:
            self.add_argument(
                f"--{kind}", metavar="FILE.py:NAME", help=f"The run's {kind}, if it is your own."
            )

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="Print the result as JSON, and nothing else.")

    def given(self, arguments: list[str]) -> dict[str, Any]:
        for flag in (argument.split("=")[0] for argument in arguments if re.match(r"--\w", argument)):
            if flag not in self.flags and (nearest := get_close_matches(flag, self.flags, n=1)):
                raise InputError(unknown_name("option", flag, nearest))
            if flag not in self.flags:
                self.error(f"Unknown option {flag!r}")
        found, unknown = self.parse_known_args(arguments)
        if unknown:
            self.error(f"Unexpected {unknown[0]!r}")
        return vars(found)


def report(work: Callable[..., Report], given: dict[str, Any]) -> Any:
    """Print what `work(**given)` gives, as `--json` asks, and return its JSON values."""
    as_json = given.pop("json", False)
    with redirect_stdout(sys.stderr):  # whatever an env or a user's code prints is no result
        result, text = work(**given)
    print(json.dumps(result, indent=2) if as_json else text)
    return result


def default_of(field: FieldInfo) -> str:
    if field.is_required() or (default := field.get_default(call_default_factory=True)) in (None, (), {}):
        return ""
    if isinstance(default, bool):
        default = "on" if default else "off"
    return f"[default: {' '.join(map(str, default)) if isinstance(default, tuple) else default}]"


def _gathering(add: Callable[[Any, Any], Any]) -> type[argparse.Action]:
    """For a flag that may be repeated: `add` joins what was given so far, at first None, to its values."""

    class Gather(argparse.Action):
        def __call__(self, parser: Any, found: argparse.Namespace, values: Any, flag: Any = None) -> None:
            setattr(found, self.dest, add(getattr(found, self.dest, None), values))

    return Gather


def _add_points(points: list[Any] | None, numbers: list[str]) -> list[Any]:
    return (points or []) + [numbers[first : first + 3] for first in range(0, len(numbers), 3)]


def _add_range(ranges: dict[str, Any] | None, words: list[str]) -> dict[str, Any]:
    return (ranges or {}) | {words[0]: words[1:]}


def _add_xacro_argument(arguments: dict[str, str] | None, text: str) -> dict[str, str]:
    """K=V, or K:=V as ROS writes it."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--xacro-arg {text!r} is not of the form K=V.")
    return (arguments or {}) | {key.removesuffix(":"): value}


_OTHER_FLAGS = {"name": "--task", "ignore_pairs": "--ignore-pair", "xacro_args": "--xacro-arg"}
_SPECIAL_SHAPES: dict[str, dict[str, Any]] = {
    "ignore_pairs": {"nargs": 2, "metavar": ("A", "B")},
    "mount_rpy": {"metavar": ("ROLL", "PITCH", "YAW")},
    "name": {"dest": "task", "metavar": "NAME"},
    "obstacles": {"nargs": None, "metavar": "SCENE"},
    "target": {"metavar": ("X Y Z", "QUATERNION")},
    "vary": {"action": _gathering(_add_range), "nargs": "+", "metavar": ("NAME LOW", "HIGH")},
    "xacro_args": {"action": _gathering(_add_xacro_argument), "metavar": "K=V"},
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
        return {"action": _gathering(_add_points), "nargs": "+", "metavar": "X Y Z"}
    if get_origin(parts[0]) is tuple:
        return {"action": "append"} | _shape(parts[0])
    return {"nargs": "+", "metavar": "N"} if ... in parts else {"nargs": 3, "metavar": ("X", "Y", "Z")}
