"""A user's own task, reward, agent or env. A run records only its name, and never executes it unasked."""

import runpy
import sys
from functools import cache
from pathlib import Path
from typing import Any

from reacharm.common.errors import InputError, unknown_name

CUSTOM = "custom:"
"""Starts the recorded name of a user's code, which keeps it apart from our own names."""


def name_of(own: object) -> str:
    return CUSTOM + getattr(own, "__name__", type(own).__name__)


def load_code(value: Any) -> Any:
    """What "FILE.py:NAME" names. Any other value comes back as it is."""
    file, _, name = value.rpartition(":") if isinstance(value, str) else ("", "", "")
    if isinstance(value, str) and value.endswith(".py"):
        raise InputError(f"Say which part of the file to use, as in {value}:NAME.")
    if not file.endswith(".py"):
        return value
    if not (path := Path(file).expanduser().resolve()).is_file():
        raise InputError(f"There is no file {file}.")
    found = _run(path, path.stat().st_mtime_ns)
    if not callable(found.get(name)):
        own = (key for key, each in found.items() if getattr(each, "__module__", None) == found["__name__"])
        raise InputError(f"{file}: {unknown_name('class or function', name, own)}")
    return found[name]


@cache
def _run(path: Path, modified: int) -> dict[str, Any]:
    if str(path.parent) not in sys.path:  # for the modules beside it, here and in the workers
        sys.path.append(str(path.parent))
    return runpy.run_path(str(path))
