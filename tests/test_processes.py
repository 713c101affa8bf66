"""Workers: they change no result, end with their parent, and never leave it waiting."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import closing
from unittest.mock import mock_open, patch

import numpy as np
import psutil
import pytest
import torch
from run_helpers import (
    PATIENCE,
    TINY,
    WITHOUT_TORCH,
    assert_refused,
    contents,
    flags,
    has_ended,
    learned,
    reacharm,
    tiny_run,
    wait_until,
)

from reacharm.common.errors import InputError, MachineError
from reacharm.common.workers import Worker, usable_cores
from reacharm.experiments import resume
from reacharm.experiments.problems.runner import Runner
from reacharm.experiments.runs.plan import make_plan
from reacharm.experiments.training.loop import Loop

pytestmark = pytest.mark.usefixtures("no_curves")
WIDE = TINY | {"envs": 17, "steps": 680, "validate_every": 340, "checkpoint_seconds": 0}


def test_arrays_of_every_kind_come_back_from_a_worker_as_they_went():
    grid = np.arange(12.0).reshape(3, 4)
    arrays = [grid, grid.T, grid[::2, 1:], grid[:0], grid > 4, grid.astype(">f4"), np.array(3)]
    arrays += [np.array(["a", None]), np.ones(2, [("mass", float), ("parent", int)])]
    with closing(Worker()) as worker:
        holder = worker.create(list)
        holder.send("__add__", arrays)
        for back, sent in zip(holder.receive(), arrays, strict=True):
            np.testing.assert_array_equal(back, sent, strict=True)
            assert back.flags.writeable


def test_a_containers_quota_limits_the_cores():
    """As under `docker run --cpus 3` on a machine with 64."""
    with (
        patch("os.cpu_count", return_value=64),
        patch("os.sched_getaffinity", return_value=set(range(64)), create=True),
    ):
        usable_cores()  # imports what it needs while files are still real
        with patch("os.path.exists", "/sys/fs/cgroup/cpu.max".__eq__):
            for quota, cores in ("300000 100000", 3), ("max 100000", 64):
                with patch("builtins.open", mock_open(read_data=quota)):
                    assert usable_cores() == cores


@pytest.mark.parametrize(("cores", "threads", "learning", "simulating"), [(2, 1, 1, 1), (2, 8, 2, 0)])
def test_threads_take_cores_from_the_workers_and_no_more(many_cores, cores, threads, learning, simulating):
    with Runner.for_training(make_plan({"cores": cores, "threads": threads})) as runner:
        assert torch.get_num_threads() == learning
        (shard,) = runner.problem.training_envs()._shards
        assert shard._host is runner.hosts[simulating]


def test_the_seed_decides_the_run_whatever_the_cores_and_a_dead_worker(tmp_path, many_cores, monkeypatch):
    alone = learned(tiny_run(tmp_path / "alone", WIDE))
    other_seed = learned(tiny_run(tmp_path / "other", WIDE, seed=1))
    assert (other_seed["policy"]["weights"] != alone["policy"]["weights"]).all()

    advance, others = Loop.advance, set(psutil.Process().children())

    def kill_a_worker(loop):
        if loop.steps == 35 * 17:
            workers = set(psutil.Process().children()) - others
            assert len(workers) == 2
            workers.pop().kill()
        return advance(loop)

    with monkeypatch.context() as patched, pytest.raises(MachineError, match=r"(?s)status -9.*--resume"):
        patched.setattr(Loop, "advance", kill_a_worker)
        tiny_run(tmp_path / "shared out", WIDE, cores=3)
    assert set(psutil.Process().children()) == others
    np.testing.assert_equal(learned(resume(tmp_path / "shared out", cores=2, quiet=True).folder), alone)


def test_a_job_that_is_signalled_as_a_whole_saves_and_has_one_writer(tmp_path):
    """As a scheduler does it, with the log's reader gone too, as when Ctrl-C ends `| tee` first."""
    code = "from reacharm.common import workers; workers.usable_cores = lambda: 2\n"
    code += "from reacharm.scripts.cli import main; main()"
    settings = flags(WITHOUT_TORCH | {"steps": 10**9, "cores": 2, "validate_every": 4})
    command = [sys.executable, "-c", code, "train", *settings, "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as training:
        try:
            log = b"".join(training.stderr.readline() for _ in range(3))  # the last is a validation
            training.stderr.close()
            assert b"steps" in log and log.decode().replace("\n", "").isprintable()
            wait_until(lambda: (tmp_path / "metrics.csv").read_text().count("\n") > 5)

            assert_refused(reacharm("train", "--resume", tmp_path), "Another process is training")
            assert_refused(reacharm("train", *flags(TINY), "--out", tmp_path), "already exists")

            (worker,) = psutil.Process(training.pid).children()
            worker.terminate()
            training.terminate()
            assert training.wait(PATIENCE) == 143
        finally:
            training.kill()
    assert has_ended(worker) and (tmp_path / "checkpoint.safetensors").exists()


@pytest.mark.parametrize("work", ["pass", "remote.send('__call__', 1000)"], ids=["idle", "busy"])
def test_no_worker_outlives_a_parent_that_is_killed(work):
    code = f"""
import os, time
from reacharm.common.workers import Worker
remote = Worker().create(lambda: lambda seconds: time.sleep(seconds) or os.getpid())
remote.send('__call__', 0)
worker_id = remote.receive()
{work}
print(worker_id, flush=True)
time.sleep(1000)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        os.kill(parent.pid, signal.SIGKILL)
        try:
            wait_until(lambda: has_ended(worker))
        finally:
            if not has_ended(worker):
                worker.kill()


def test_a_workers_troubles_reach_the_caller():
    class AwkwardError(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def fail():
        raise AwkwardError("this", "that")

    with closing(Worker()) as worker:

        def call(function):
            remote = worker.create(lambda: function)
            remote.send("__call__")
            return remote.receive()

        with pytest.raises(ZeroDivisionError) as caught:
            call(lambda: 1 / 0)
        assert "in <lambda>" in caught.value.__notes__[0]
        with pytest.raises(RuntimeError, match="this and that"):
            call(fail)
        lock = threading.Lock()
        with pytest.raises(InputError, match="cores=1"):
            call(lambda: lock)
        assert call(lambda: print("stray") or 7) == 7


def test_two_runs_never_share_a_folder(run, tmp_path, monkeypatch):
    before = contents(run)
    assert_refused(reacharm("train", *flags(TINY), "--out", run), "already exists", "--resume")
    assert_refused(reacharm("evaluate", run, "--out", run), "already exists")
    assert contents(run) == before

    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs/arm3").mkdir(parents=True)  # just claimed by another process
    assert [tiny_run(None).as_posix() for _ in range(2)] == ["runs/arm3-2", "runs/arm3-3"]
