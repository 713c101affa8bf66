"""A job: a function run on a folder, in a fresh process, on cores that no other job uses.

The folder travels to the job and back as bytes, so the machine that runs it needs no shared disk.
This module imports little, because a job's imports count towards its time.
"""

import io
import os
import pickle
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
from reacharm.common.workers import run_watched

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
        unpack(job.files, folder := Path(scratch, "run"))

        def watch(process: psutil.Process) -> None:
            if cancelled.is_set():
                raise RunError("Cancelled.")
            if hasattr(process, "cpu_affinity"):  # macOS cannot pin
                process.cpu_affinity(cores)  # before the work, so that its threads and workers are pinned too

        try:
            run_watched(partial(_work, job.work, folder, time.monotonic()), watch, scratch)
        except Exception as error:
            is_ours = isinstance(error, InputError | RunError)
            raise JobFailed(str(error) if is_ours else f"{type(error).__name__}: {error}") from None
        return pack(folder)


def _work(work: bytes, folder: Path, started: float) -> None:
    pickle.loads(work)(folder, started)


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
