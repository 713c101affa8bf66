"""Expanding a xacro file, with no ROS installed. It is a program, so it runs in a worker, within limits."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path
from xml.etree.ElementTree import Element

import psutil

from reacharm.common.errors import InputError
from reacharm.common.workers import Worker
from reacharm.robot.files.xacro_worker import Expander
from reacharm.robot.files.xml_file import parse_xml

MAX_CPU_SECONDS = 20.0
MAX_MEMORY_BYTES = 1e9


def expand_xacro(path: Path, arguments: dict[str, str]) -> tuple[Element, list[str]]:
    """The plain <robot> that the file stands for, and the tags that lacked their `xacro:` prefix."""
    with ThreadPoolExecutor(1) as listener, closing(Worker()) as worker:
        expander = worker.create(Expander, path.absolute())
        expander.send("process_id")
        process = psutil.Process(expander.receive())
        expander.send("expand", arguments)
        reply = listener.submit(expander.receive)
        while not wait([reply], timeout=0.05).done:
            _check_limits(process)
    text, unprefixed = reply.result()
    return parse_xml(text), unprefixed


def _check_limits(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):  # the reply will say so
        if sum(process.cpu_times()[:2]) > MAX_CPU_SECONDS or process.memory_info().rss > MAX_MEMORY_BYTES:
            raise InputError(
                f"expanding it passed the limit of {MAX_CPU_SECONDS:g} s or {MAX_MEMORY_BYTES / 1e9:g} GB. "
                "Look for a macro that calls itself, or a huge number in a ${...}."
            )
