"""Expanding a xacro file, with no ROS installed."""

import glob
import io
import re
from contextlib import redirect_stderr, redirect_stdout
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch
from xml.etree.ElementTree import Element, fromstring

import xacro
from defusedxml import minidom
from xacro import substitution_args

from reacharm.common.errors import InputError, unknown_name
from reacharm.robot.loading.packages import Packages
from reacharm.robot.loading.xml_file import reading

MAX_ELEMENTS = 30_000


def expand_xacro(path: Path, arguments: dict[str, str], packages: Packages) -> Element:
    """The plain <robot> that the file stands for."""
    # xacro stops at the first missing argument, so go on with a dummy to name them all at once.
    needed: dict[str, str] = {}
    while True:
        values = _Arguments(arguments | dict.fromkeys(needed, "1"))
        try:
            text = _run_xacro(path, values, packages)
        except Exception as error:  # the file's own expressions can raise anything
            cause = " ".join(str(error).split())
            if more := {k: v for k, v in _required_arguments(cause, values).items() if k not in needed}:
                needed |= more
                continue
            if not needed:
                raise InputError(
                    cause if isinstance(error, InputError) else _explain(cause, values)
                ) from None
        break
    if needed:
        flags = " ".join(f"--xacro-arg {name}={choices}" for name, choices in needed.items())
        raise InputError(f"it needs values for xacro arguments. Pass {flags}")
    for name in sorted(arguments.keys() - values.used):
        known = sorted(values.used)
        raise InputError(unknown_name("xacro argument", name, known) if known else "it takes no --xacro-arg.")
    return fromstring(text)


def _run_xacro(path: Path, values: dict[str, str], packages: Packages) -> str:
    elements, evaluate = count(1), xacro.eval_all

    def find_package(name: str) -> str:
        # An unknown package matters only if a file is read from it.
        return str(packages.find(name) or f"/(package {name})")

    def evaluate_within_limit(*args: Any) -> None:
        if next(elements) > MAX_ELEMENTS:
            raise InputError(f"its macros expand past the limit of {MAX_ELEMENTS} elements. Look for a loop.")
        evaluate(*args)

    # xacro has no hooks: it asks ROS for packages, reads files as local text and never stops by itself.
    with (
        patch.object(substitution_args, "_eval_find", find_package),
        patch.dict(substitution_args._eval_dict, find=find_package),
        patch.multiple(xacro, parse=_parse, glob=SimpleNamespace(glob=_glob), eval_all=evaluate_within_limit),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        return str(xacro.process_file(str(path.absolute()), mappings=values).toxml())


class _Arguments(dict[str, str]):
    """Notes which arguments the file asks for."""

    def __init__(self, given: dict[str, str]) -> None:
        super().__init__(given)
        self.used: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.used.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.used.add(name)
        return super().__getitem__(name)


def _glob(pattern: str) -> list[str]:
    """A folder with brackets in its name is no pattern."""
    return [pattern] if Path(pattern).exists() else glob.glob(pattern)  # noqa: PTH207


def _parse(_: None, filename: str) -> Any:
    if not Path(filename).exists():
        # In this form an optional include is skipped.
        raise xacro.XacroException(exc=FileNotFoundError(f"{filename} does not exist"))
    try:
        with reading(Path(filename)) as file:
            return minidom.parse(file)
    except InputError as error:
        raise InputError(f"in {Path(filename).name}: {error}") from None


def _required_arguments(cause: str, values: dict[str, str]) -> dict[str, str]:
    """The argument, if any, that an error asks for, with the values to choose from."""
    if missing := re.search(r"Undefined substitution argument (\S+)", cause):
        return {missing[1]: "VALUE"}
    # A default that names no real folder is a way to make an argument required.
    for name, value in values.items():
        if value and (missing := re.search(rf"No such file.*?'([^']*)/{re.escape(value)}/", cause)):
            folders = sorted(folder.name for folder in Path(missing[1]).glob("*") if folder.is_dir())
            return {name: "|".join(folders)} if folders and value not in folders else {}
    return {}


def _explain(cause: str, values: _Arguments) -> str:
    if package := re.search(r"\(package (\S+)\)", cause):
        return (
            f"it needs the package {package[1]!r}, which is not nearby. "
            "Put it beside this one, or add its folder to ROS_PACKAGE_PATH."
        )
    hint = f", or pass --xacro-arg NAME=VALUE for one of {', '.join(sorted(values.used)[:12])}"
    return f"xacro failed: {cause[:300]}. Mend the file{hint if values.used else ''}."
