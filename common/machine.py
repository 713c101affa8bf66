"""The memory and processor that this process has, as far as the system tells. It imports no torch."""

import atexit
import gc
import platform
import sys
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # by controller, in cgroups v2 and v1


def usable_memory() -> int:
    """Bytes: the machine's, or the limit of a Linux container or batch job if that is lower."""
    limits = [psutil.virtual_memory().total]
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controller, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents) if controller in _LIMIT_FILES else ():
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int((CGROUPS / controller / level / _LIMIT_FILES[controller]).read_text()))
    return int(min(limits))


def processor_name() -> str:
    # On Linux, platform.processor() gives no more than the architecture.
    return _about("model name") or platform.processor() or platform.machine()


def favours_onednn() -> bool:
    """torch multiplies matrices with Intel's MKL, which leaves the AVX-512 of AMD's processors unused."""
    return _about("vendor_id") == "AuthenticAMD" and "avx512f" in _about("flags").split()


def collect_garbage_seldom() -> None:
    """Importing torch and Numba makes half a million objects, which Python would search again and again."""
    # Only for our own processes. A library call leaves its caller's alone.
    gc.set_threshold(1_000_000)
    # And once more on its way out. But Triton, which torch may load, complains at length if it isn't freed.
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())


def _about(key: str) -> str:
    info = Path("/proc/cpuinfo")
    lines = (line.partition(":") for line in (info.read_text().splitlines() if info.exists() else []))
    return next((value.strip() for name, _, value in lines if name.strip() == key), "")
