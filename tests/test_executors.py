import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

import psutil
import pytest

from reacharm.common.errors import InputError, RunError
from reacharm.common.workers import usable_cores
from reacharm.experiments.jobs.executors import ExecutorOptions, as_finished, open_executor
from reacharm.experiments.jobs.job import Job, JobFailed, unpack

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the cores that a process is pinned to")


@pytest.fixture(autouse=True)
def own_core_locks(tmp_path, monkeypatch):
    """Otherwise these tests would queue behind a race on the same machine."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "given").mkdir()
    (tmp_path / "given" / "input").write_text("travelled")
    return tmp_path / "given"


def reporting_job(folder, signs, go):
    """Leaves its process id in `signs`, waits for the file `go`, and reports where and when it ran."""

    def work(folder, started):
        (signs / f"{os.getpid()}.pid").touch()
        while not go.exists():
            time.sleep(0.02)
        report = {"cores": sorted(os.sched_getaffinity(0)), "span": [started, time.monotonic()]}
        (folder / "output").write_text(json.dumps(report | {"input": (folder / "input").read_text()}))

    return Job.of(work, folder, cores=1)


def report_of(future, folder):
    unpack(future.result(timeout=60), folder)
    return json.loads((folder / "output").read_text())


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def started_process(signs):
    return psutil.Process(int(eventually(lambda: next(signs.glob("*.pid"), None)).stem))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_jobs_never_share_a_core_even_between_executors(tmp_path, folder):
    job = reporting_job(folder, tmp_path, go=tmp_path)
    with open_executor(ExecutorOptions()) as one, open_executor(ExecutorOptions()) as other:
        futures = [executor.submit(job) for executor in (one, other) for _ in range(min(usable_cores(), 3))]
        reports = [report_of(future, tmp_path / str(index)) for index, future in enumerate(futures)]
    assert all(report["input"] == "travelled" and len(report["cores"]) == 1 for report in reports)
    for index, first in enumerate(reports):
        for second in reports[:index]:
            overlap = first["span"][0] < second["span"][1] and second["span"][0] < first["span"][1]
            assert not (overlap and first["cores"] == second["cores"])


def test_a_failure_gives_its_cause_and_stops_no_other_job(folder):
    def diverge(folder, started):
        raise RunError("It diverged.")

    works = {"diverges": diverge, "is killed": lambda *_: os.kill(os.getpid(), 9), "works": lambda *_: None}
    with open_executor(ExecutorOptions(jobs=1)) as executor:
        jobs = ((name, Job.of(work, folder, 1)) for name, work in works.items())
        errors = {name: future.exception() for name, future in as_finished(executor, jobs)}
    assert isinstance(errors["diverges"], JobFailed) and str(errors["diverges"]) == "It diverged."
    assert "status -9" in str(errors["is killed"])
    assert errors["works"] is None


def test_an_interruption_ends_the_jobs(tmp_path, folder):
    with pytest.raises(KeyboardInterrupt), open_executor(ExecutorOptions()) as executor:
        executor.submit(reporting_job(folder, tmp_path, go=tmp_path / "never"))
        process = started_process(tmp_path)
        raise KeyboardInterrupt
    assert has_ended(process)


def test_more_cores_than_there_are_is_refused():
    with pytest.raises(InputError, match="may use only"), open_executor(ExecutorOptions(cores=1024)):
        pass


def test_dask_finishes_every_job_though_a_worker_is_killed(tmp_path, folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"

    with ExitStack() as stack:

        def start(*arguments):
            loopback = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
            command = [sys.executable, "-m", "dask", *arguments, *loopback]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--host", address)
        options = "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"
        workers = [start("worker", address, *options) for _ in range(2)]
        executor = stack.enter_context(open_executor(ExecutorOptions(scheduler=address)))
        eventually(lambda: executor.slots() == 2)
        futures = [executor.submit(reporting_job(folder, tmp_path, tmp_path / "go")) for _ in range(3)]

        job = started_process(tmp_path)
        next(worker for worker in workers if worker.pid == job.ppid()).kill()
        eventually(lambda: has_ended(job))
        (tmp_path / "go").touch()
        reports = [report_of(future, tmp_path / str(index)) for index, future in enumerate(futures)]
        assert [report["input"] for report in reports] == ["travelled"] * 3
        assert executor.slots() == 1
