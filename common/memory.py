"""How much memory this process may have."""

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
