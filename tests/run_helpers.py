"""Runs that take a fraction of a second, and ways to call the command as a user does."""

import io
import multiprocessing
import os
import pickle
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import cloudpickle
import numpy as np
import psutil
import pytest

from reacharm.common.state import load_state
from reacharm.experiments import train
from reacharm.experiments.jobs.job import pack, unpack
from reacharm.experiments.training.trainer import Trainer
from reacharm.scripts import cli

ROOT = Path(__file__).parents[1]
PATIENCE = 300  # seconds after which a process counts as hung

RUN = {"steps": 200, "envs": 4, "validate_every": 100, "validation_episodes": 2, "evaluation_episodes": 3}
RUN |= {"cores": 1, "video": False}
# The replay wraps round, and episodes end, well within a run.
NETWORK = {"hidden": [8], "batch_size": 16, "warmup_steps": 40, "updates_per_step": 0.25, "replay_size": 120}
ARM = {"episode_seconds": 0.6}
TINY = RUN | NETWORK | ARM
WITHOUT_TORCH = RUN | ARM | {"agent": "q-learning"}  # for a fresh process, which then starts in half the time
PENDULUM = RUN | NETWORK | {"env": "Pendulum-v1"}


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def tiny_run(folder, settings=TINY, **changes):
    return train(folder, quiet=True, **settings | changes).folder


def interrupted_run(folder, **changes):
    """A tiny run that stops at a checkpoint, part of the way through."""
    save = Trainer._save

    def save_and_stop(trainer):
        save(trainer)
        if trainer.steps >= 60:
            raise KeyboardInterrupt

    with patch.object(Trainer, "_save", save_and_stop), pytest.raises(KeyboardInterrupt):
        tiny_run(folder, **changes, checkpoint_seconds=0)


def flags(settings):
    words = []
    for name, value in settings.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}", *map(str, value if isinstance(value, list) else [value])]
    return words


def reacharm(*arguments):
    """The command, in this process."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        patch.object(sys, "argv", ["reacharm", *map(str, arguments)]),
        patch.dict(os.environ),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())


def reacharm_apart(*arguments, prepare):
    """The command in a process that may be killed, after `prepare()` there. It starts warm, so at once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["warmed_up"])
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work_apart, args=(cloudpickle.dumps(prepare), arguments, sender))
    process.start()
    try:
        process.join(PATIENCE)
        assert process.exitcode is not None, "it hung"
        return receiver.recv() if receiver.poll() else Outcome(process.exitcode, "", "")
    finally:
        process.kill()


def _work_apart(prepare, arguments, sender):
    cloudpickle.loads(prepare)()
    sender.send(reacharm(*arguments))


def run_job_here(job, _):
    """In place of `run_job`, whose fresh process takes seconds to import torch."""
    with tempfile.TemporaryDirectory() as scratch:
        unpack(job.files, folder := Path(scratch, "run"))
        pickle.loads(job.work)(folder, time.monotonic())
        return pack(folder)


def before_call(owner, name, number, action):
    """Patch for good, so call it in a process of its own: `action` gets the arguments of that call."""
    original, calls = getattr(owner, name), []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == number:
            action(*arguments)
        return original(*arguments)

    setattr(owner, name, counted)


def assert_refused(outcome, *words, status=2):
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1), outcome
    assert outcome.err.startswith("error: ") and outcome.err[:-1].isprintable()
    assert all(word in outcome.err for word in words), outcome.err


def learned(folder):
    """All of a run that must not depend on how it was carried out."""
    checkpoint = load_state(folder / "checkpoint.safetensors")
    metrics, training = (
        np.genfromtxt(folder / f"{name}.csv", delimiter=",", names=True) for name in ("metrics", "training")
    )
    return {
        "loop": checkpoint["loop"],
        "policy": load_state(folder / "policy.safetensors"),
        "metrics": {name: metrics[name] for name in metrics.dtype.names if name != "seconds"},
        "training": {name: training[name] for name in training.dtype.names if name != "seconds"},
        "result": (folder / "result.json").read_text(),
    }


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it hung"
        time.sleep(0.02)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
