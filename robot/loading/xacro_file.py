"""Expanding a xacro file, with no ROS installed."""

import io
import re
from contextlib import redirect_stderr, redirect_stdout
from itertools import count
from pathlib import Path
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
    values = _Arguments(arguments)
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
        patch.multiple(xacro, parse=_parse, eval_all=evaluate_within_limit),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        try:
            text = xacro.process_file(str(path.absolute()), mappings=values).toxml()
        except InputError:
            raise
        except Exception as error:  # the file's own expressions can raise anything
            raise InputError(_explain(error, values)) from None
    for name in arguments.keys() - values.used:
        known = sorted(values.used)
        raise InputError(unknown_name("xacro argument", name, known) if known else "it takes no --xacro-arg.")
    return fromstring(text)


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


def _parse(_: None, filename: str) -> Any:
    if not Path(filename).exists():
        # In this form an optional include is skipped.
        raise xacro.XacroException(exc=FileNotFoundError(f"{filename} does not exist"))
    try:
        with reading(Path(filename)) as file:
            return minidom.parse(file)
    except InputError as error:
        raise InputError(f"in {Path(filename).name}: {error}") from None


def _explain(error: Exception, values: _Arguments) -> str:
    cause = " ".join(str(error).split())[:300]
    if package := re.search(r"\(package (\S+)\)", cause):
        return (
            f"it needs the package {package[1]!r}, which is not nearby. "
            "Put it beside this one, or add its folder to ROS_PACKAGE_PATH."
        )
    if missing := re.search(r"Undefined substitution argument (\w+)", cause):
        return f"it needs the xacro argument {missing[1]!r}. Pass --xacro-arg {missing[1]}=VALUE."
    # A default that names no real file is a way to make an argument required.
    for name, value in values.items():
        if missing := re.search(rf"No such file.*?'([^']*)/{re.escape(value)}/", cause):
            choices = ", ".join(sorted(folder.name for folder in Path(missing[1]).glob("*/")))
            return f"the xacro argument {name}={value} names no folder. Pass --xacro-arg {name}=VALUE: {choices}."
    hint = f", or pass --xacro-arg NAME=VALUE for one of {', '.join(sorted(values.used)[:12])}"
    return f"xacro failed: {cause}. Mend the file{hint if values.used else ''}."
