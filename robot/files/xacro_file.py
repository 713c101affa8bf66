"""Expanding a xacro file, with no ROS installed. It is a program, so it runs in a worker, within limits."""

from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import psutil

from reacharm.common.errors import InputError
from reacharm.common.workers import run_watched
from reacharm.robot.files.xacro_worker import expand
from reacharm.robot.files.xml_file import parse_xml

MAX_CPU_SECONDS = 20.0
MAX_MEMORY_BYTES = 1e9


def expand_xacro(path: Path, arguments: dict[str, str]) -> tuple[Element, list[str]]:
    """The plain <robot> that the file stands for, and the tags that lacked their `xacro:` prefix."""
    text, unprefixed = run_watched(partial(expand, path.absolute(), arguments), _check_limits)
    return parse_xml(text), unprefixed


def _check_limits(process: psutil.Process) -> None:
    if sum(process.cpu_times()[:2]) > MAX_CPU_SECONDS or process.memory_info().rss > MAX_MEMORY_BYTES:
        raise InputError(
            f"expanding it passed the limit of {MAX_CPU_SECONDS:g} s or {MAX_MEMORY_BYTES / 1e9:g} GB. "
            "Look for a macro that calls itself, or a huge number in a ${...}."
        )
