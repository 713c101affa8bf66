"""What runs in xacro's own process. It changes that process for good, so use `expand_xacro`."""

import glob
import io
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import IO, Any
from xml.dom import expatbuilder, minidom
from xml.etree.ElementTree import Element, tostring

from reacharm.common.errors import InputError, unknown_name
from reacharm.robot.files.packages import Packages
from reacharm.robot.files.xml_file import parse_xml, read_xml

DIRECTIVES = {"arg", "if", "include", "insert_block", "macro", "property", "unless"}
# A macro may share its name with one of these, or with any tag inside a part that is not URDF.
URDF_TAG = re.compile(
    "link|joint|inertial|mass|inertia|visual|collision|geometry|material|color|texture|origin|box|cylinder|"
    "sphere|capsule|mesh|parent|child|axis|limit|dynamics|mimic|safety_controller|calibration"
)
OTHER_PARTS = {"gazebo", "transmission", "ros2_control", "sensor", "mujoco"}


def expand(path: Path, arguments: dict[str, str]) -> tuple[str, list[str]]:
    return _Expander(path).expand(arguments)


class _Expander:
    def __init__(self, path: Path) -> None:
        self._path, self._packages = path, Packages(path)
        self._macros: set[str] = set()
        self._unprefixed: set[str] = set()

        # xacro asks this module of ROS for $(find ...).
        ament = sys.modules["ament_index_python.packages"] = ModuleType("ament_index_python.packages")
        vars(ament)["get_package_share_directory"] = self._find_package
        # It has no setting for how files are read, and takes a folder with brackets for a pattern.
        match = glob.glob
        vars(minidom)["parse"] = self._read
        vars(glob)["glob"] = lambda pattern: [pattern] if Path(pattern).exists() else match(pattern)

    def expand(self, arguments: dict[str, str]) -> tuple[str, list[str]]:
        # xacro stops at the first missing argument, so go on with a dummy to name them all at once.
        needed: dict[str, str] = {}
        while True:
            values = _Arguments(arguments | dict.fromkeys(needed, "1"))
            try:
                text = self._run_xacro(values)
            except Exception as error:  # the file's own expressions can raise anything
                cause = " ".join(str(error).split())
                if more := {k: v for k, v in _required_arguments(cause, values).items() if k not in needed}:
                    needed |= more
                    continue
                if not needed:
                    cause = cause if isinstance(error, InputError) else self._explain(cause, values)
                    raise InputError(cause) from None
                break
            # A call with no prefix passes through if it was read before its macro. Now the macro is known.
            if not self._add_prefixes(parse_xml(text)):
                break
        if needed:
            flags = " ".join(f"--xacro-arg {name}={choices}" for name, choices in needed.items())
            raise InputError(f"it needs values for xacro arguments. Pass {flags}")
        for name in sorted(arguments.keys() - values.used):
            known = sorted(values.used)
            raise InputError(
                unknown_name("xacro argument", name, known) if known else "it takes no --xacro-arg."
            )
        return text, sorted(self._unprefixed)

    def _run_xacro(self, values: dict[str, str]) -> str:
        import xacro  # only the worker needs it

        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            return str(xacro.process_file(str(self._path), mappings=values).toxml())

    def _find_package(self, name: str) -> str:
        # An unknown package matters only if a file is read from it.
        return str(self._packages.find(name) or f"/(package {name})")

    def _read(self, file: IO[str]) -> Any:
        try:
            root = read_xml(Path(file.name))
        except InputError as error:
            raise InputError(f"in {Path(file.name).name}: {error}") from None
        self._macros |= {e.get("name", "") for e in root.iter() if e.tag in ("macro", "xacro:macro")}
        self._add_prefixes(root)
        return expatbuilder.parseString(tostring(root), namespaces=False)

    def _add_prefixes(self, parent: Element) -> bool:
        """Old xacro needed no `xacro:`, and the new ignores such tags. Returns whether any kind was new."""
        known = len(self._unprefixed)
        for element in parent:
            tag = element.tag
            if tag not in OTHER_PARTS:
                if tag in DIRECTIVES or (tag in self._macros and not URDF_TAG.fullmatch(tag)):
                    self._unprefixed.add(tag)
                    element.tag = f"xacro:{tag}"
                self._add_prefixes(element)
        return len(self._unprefixed) > known

    def _explain(self, cause: str, values: _Arguments) -> str:
        if package := re.search(r"\(package (\S+)\)", cause):
            return (
                f"it needs the package {package[1]!r}, which {self._packages.not_found}. "
                "Put it beside this one, or add its folder to ROS_PACKAGE_PATH."
            )
        hint = f", or pass --xacro-arg NAME=VALUE for one of {', '.join(sorted(values.used)[:12])}"
        return f"xacro failed: {cause[:300]}. Mend the file{hint if values.used else ''}."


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
