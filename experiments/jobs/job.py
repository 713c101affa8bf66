"""A job: a function run on a folder, in a fresh process, on cores that no other job uses.

The folder travels to the job and back as bytes, so the machine that runs it needs no shared disk.
This module imports little, because a job's imports count towards its time.
"""

import io
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cloudpickle
import filelock
import psutil

from reacharm.common.errors import InputError, RunError
from reacharm.common.startup import child_environment, collect_garbage_seldom, end_with

Work = Callable[[Path, float], None]
"""Takes the folder, and the `time.monotonic()` at which its process started."""

_POLL_SECONDS = 0.1


class JobFailed(RunError):
    """The work itself went wrong, and not the means of running it."""


class Job(NamedTuple):
    work: bytes
    """Pickled, so that only the job's own process imports what it needs."""
    files: bytes
    cores: int

    @classmethod
    def of(cls, work: Work, folder: Path, cores: int) -> Job:
        return cls(cloudpickle.dumps(work), pack(folder), cores)


def run_job(job: Job, cancelled: threading.Event | None = None) -> bytes:
    """The folder as the job left it."""
    cancelled = cancelled or threading.Event()
    with _claim_cores(job.cores, cancelled) as cores, tempfile.TemporaryDirectory() as scratch:
        folder, log = Path(scratch, "run"), Path(scratch, "log")
        unpack(job.files, folder)
        Path(scratch, "work").write_bytes(job.work)
        arguments = scratch, time.monotonic(), os.getpid(), *cores
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=child_environment(),
                start_new_session=True,  # Ctrl-C is for the parent
            )
        with process:
            try:
                while process.poll() is None and not cancelled.wait(_POLL_SECONDS):
                    pass
            finally:
                process.kill()
        if process.returncode < 0:
            raise JobFailed(f"Its process was killed by signal {-process.returncode}.")
        if process.returncode:
            lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
            raise JobFailed(lines[-1] if lines else f"Its process ended with status {process.returncode}.")
        return pack(folder)


def pack(folder: Path) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    return buffer.getvalue()


def unpack(files: bytes, folder: Path) -> None:
    """Make `folder`, which appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch:
        draft = Path(scratch, "run")
        draft.mkdir()
        with zipfile.ZipFile(io.BytesIO(files)) as archive:
            archive.extractall(draft)
        draft.rename(folder)


@contextmanager
def _claim_cores(count: int, cancelled: threading.Event) -> Iterator[list[int]]:
    """Wait for free cores. A lock file for each shares them among all of this user's jobs on the machine."""
    this = psutil.Process()
    usable = this.cpu_affinity() if hasattr(this, "cpu_affinity") else list(range(os.cpu_count() or 1))
    if count > len(usable):
        raise InputError(f"Each run is to have {count} cores, but its machine gives it {len(usable)}.")
    user = Path(this.username()).name  # the id of a user who has no name, and without a Windows domain
    locks = Path(tempfile.gettempdir(), f"reacharm-cores-{user}")
    locks.mkdir(mode=0o700, exist_ok=True)
    while True:
        for first in range(0, len(usable) - count + 1, count):
            cores = usable[first : first + count]
            with ExitStack() as held:
                try:
                    for core in cores:
                        held.enter_context(filelock.FileLock(locks / str(core), timeout=0))
                except filelock.Timeout:
                    continue
                yield cores
                return
        if cancelled.wait(_POLL_SECONDS):
            raise RunError("Cancelled.")


def _work_for_parent(scratch: Path, started: float, parent_id: int, cores: list[int]) -> None:
    if hasattr(psutil.Process, "cpu_affinity"):  # macOS cannot pin
        psutil.Process().cpu_affinity(cores)  # first, so that every later thread and process is pinned too
    collect_garbage_seldom()
    end_with(parent_id, partial(shutil.rmtree, scratch, ignore_errors=True))
    try:
        pickle.loads((scratch / "work").read_bytes())(scratch / "run", started)
    except (InputError, RunError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _work_for_parent(Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), [*map(int, sys.argv[4:])])
