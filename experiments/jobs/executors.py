"""Where `compare` and `tune` run their jobs: on this machine's cores, or on a Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import Any, NamedTuple

from pydantic import Field

from reacharm.common.errors import InputError, RunError
from reacharm.common.settings import Settings
from reacharm.common.workers import usable_cores
from reacharm.experiments.jobs.job import Job, run_job

CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5


class ExecutorOptions(Settings):
    cores: int = Field(1, ge=1, le=1024)
    """How many cores each run has to itself."""
    jobs: int | None = Field(None, ge=1, le=4096)
    """The most runs at a time. If left out, as many as there are cores for."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the runs."""


class Executor(NamedTuple):
    submit: Callable[[Job], Future[bytes]]
    slots: Callable[[], int]
    """How many jobs to keep going now. A cluster may grow and shrink."""


def open_executor(options: ExecutorOptions) -> AbstractContextManager[Executor]:
    return _local(options) if options.scheduler is None else _dask(options)


def as_finished[Key](
    executor: Executor, jobs: Iterator[tuple[Key, Job]]
) -> Iterator[tuple[Key, Future[bytes]]]:
    """Each job's key and outcome as it ends. A job is drawn from `jobs` only when there is a slot for it."""
    going: dict[Future[bytes], Key] = {}
    while True:
        for key, job in islice(jobs, max(executor.slots() - len(going), 0)):
            going[executor.submit(job)] = key
        if not going:
            return
        for future in wait(going, _RECOUNT_SECONDS, FIRST_COMPLETED).done:
            yield going.pop(future), future


@contextmanager
def _local(options: ExecutorOptions) -> Iterator[Executor]:
    if options.cores > usable_cores():
        raise InputError(f"cores is {options.cores}, but this process may use only {usable_cores()}.")
    slots = min(usable_cores() // options.cores, options.jobs or usable_cores())
    cancelled = threading.Event()
    # The threads only wait, each for its job's process.
    with ThreadPoolExecutor(slots) as pool:
        try:
            yield Executor(lambda job: pool.submit(run_job, job, cancelled), lambda: slots)
        finally:
            cancelled.set()


@contextmanager
def _dask(options: ExecutorOptions) -> Iterator[Executor]:
    """If a worker dies, Dask itself hands its job to another."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install distributed") from None
    connect: Any = distributed.Client
    try:
        client = connect(options.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {options.scheduler}: {error}") from None

    def slots() -> int:
        if client.status != "running":
            raise RunError(f"Lost the Dask scheduler at {options.scheduler}. Run this again to go on.")
        # Never none: a waiting job is what makes an adaptive cluster grow.
        return options.jobs or max(sum(client.nthreads().values()), 1)

    with client:
        pool = client.get_executor(pure=False)
        # In a closure, or Dask would look through the job's parts for tasks.
        yield Executor(lambda job: pool.submit(lambda: run_job(job)), slots)
