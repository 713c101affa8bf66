"""However a run is stopped, it goes on to the same end."""

import os
import resource
import shlex
import signal
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import safetensors.numpy
from run_helpers import (
    ARM,
    PATIENCE,
    PENDULUM,
    RUN,
    TINY,
    assert_refused,
    before_call,
    contents,
    flags,
    learned,
    reacharm,
    reacharm_apart,
    tiny_run,
)

from reacharm.agents.ddpg import DDPG
from reacharm.common.state import is_finite, load_state, save_state
from reacharm.experiments import evaluate, resume
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.runs import folder as run_folder
from reacharm.experiments.runs.folder import read_metrics
from reacharm.experiments.training import trainer
from reacharm.experiments.training.loop import Loop
from reacharm.experiments.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("no_curves", "one_core")
cloudpickle.register_pickle_by_value(sys.modules[__name__])  # another process cannot import a test

SUBJECTS = {
    "ddpg": TINY | {"noise": "ornstein-uhlenbeck", "n_steps": 3, "hindsight": 0.5},
    "ddpg with a model": TINY | {"critic_sees_next_state": True},
    "td3": TINY | {"agent": "td3"},
    "dqn": TINY | {"agent": "dqn"},
    "q-learning": RUN | ARM | {"agent": "q-learning", "features": [0, 1], "bins": 20},
    "Pendulum": PENDULUM,
    "CartPole": PENDULUM | {"env": "CartPole-v1", "agent": "dqn"},
}
BASELINE = TINY | {"agent": "sb3-ddpg"}
SAVE_ALWAYS = ["--checkpoint-seconds", 0]


def send(number, *_):
    os.kill(os.getpid(), number)


def signal_at_step(number, call=31, owner=Loop, method="advance"):
    return partial(before_call, owner, method, call, partial(send, number))


def kill_between_saves():
    """Just after a validation, so that the policy and metrics on disk are ahead of the checkpoint."""
    before_call(trainer, "save_state", 25, partial(send, signal.SIGKILL))


def kill_within_a_save():
    save = safetensors.numpy.save_file

    def write_half(arrays, path, notes):
        save(arrays, path, notes)
        os.truncate(path, path.stat().st_size // 2)
        send(signal.SIGKILL)

    before_call(safetensors.numpy, "save_file", 35, write_half)


def resume_as_told(outcome):
    command = shlex.split(outcome.err.splitlines()[-1].rpartition(": ")[2])
    assert command[0] == "reacharm"
    return reacharm(*command[1:])


@pytest.mark.parametrize("settings", SUBJECTS.values(), ids=SUBJECTS)
def test_every_agent_and_env_goes_on_as_if_unbroken(settings, tmp_path, monkeypatch):
    unbroken, advance = learned(tiny_run(tmp_path / "unbroken", settings)), Loop.advance
    with monkeypatch.context() as patch:
        patch.setattr(
            Loop, "advance", lambda loop: (loop.steps == 120 and send(signal.SIGINT)) or advance(loop)
        )
        stopped = reacharm("train", *flags(settings), "--out", tmp_path / "stopped")
    assert "from step 124 " in resume_as_told(stopped).err
    np.testing.assert_equal(learned(tmp_path / "stopped"), unbroken)


def test_however_a_run_is_stopped_it_ends_as_an_unbroken_one(tmp_path):
    settings = SUBJECTS["ddpg"]
    unbroken = learned(tiny_run(tmp_path / "unbroken", settings))

    for kill, step in ((kill_between_saves, 96), (kill_within_a_save, 132)):
        folder = tmp_path / kill.__name__
        killed = reacharm_apart("train", *flags(settings), *SAVE_ALWAYS, "--out", folder, prepare=kill)
        assert killed.status == -signal.SIGKILL
        assert f"from step {step} " in reacharm("train", "--resume", folder).err
        np.testing.assert_equal(learned(folder), unbroken)
        assert not list(folder.glob(".draft*"))

    for number in (signal.SIGINT, signal.SIGTERM):
        folder = tmp_path / f"it's {number}"
        stopped = reacharm_apart("train", *flags(settings), "--out", folder, prepare=signal_at_step(number))
        assert (stopped.status, stopped.out) == (128 + number, "")
        assert "Saved at step 124." in stopped.err
        assert "from step 124 " in resume_as_told(stopped).err
        np.testing.assert_equal(learned(folder), unbroken)


def test_a_real_arm_resumes_exactly(tmp_path):
    """Its joints' frames are turned, and saving the arm rounds those angles."""
    kuka = TINY | {"urdf": "kuka", "final_learning_rate": 1.0}
    long = learned(tiny_run(tmp_path / "long", kuka))
    short = tiny_run(tmp_path / "short", kuka, steps=100)
    repeat = tiny_run(tmp_path / "repeat", {"config": tmp_path / "long/config.toml"})
    np.testing.assert_equal(learned(resume(short, 200, quiet=True).folder), long)
    np.testing.assert_equal(learned(repeat), long)


@pytest.mark.parametrize("checkpoint", [False, True], ids=["no checkpoint", "an older one"])
def test_a_good_policy_outlives_a_resume_that_learns_less(checkpoint, run, monkeypatch):
    """Validation is told which weights are the good ones, as no tiny run learns any."""
    validate = ArmProblem.validate
    good = {"weights": np.zeros_like(load_state(run / "policy.safetensors")["weights"])}
    save_state(run / "policy.safetensors", good)
    (run / "result.json").unlink()
    if not checkpoint:
        (run / "checkpoint.safetensors").unlink()

    def favouring_it(problem, agent, best):
        score = validate(problem, agent, best)
        return score if agent.get_policy()["weights"].any() else score._replace(rank=[False, 0.9, 0.0])

    monkeypatch.setattr(ArmProblem, "validate", favouring_it)
    for steps in (300, 400):
        resume(run, steps, quiet=True)
        assert read_metrics(run)[-1]["steps"] == steps
        np.testing.assert_equal(load_state(run / "policy.safetensors"), good)


@pytest.mark.parametrize("moment", [(run_folder, "write_config"), (Path, "replace")], ids=lambda at: at[1])
def test_a_kill_while_the_folder_is_made_leaves_its_name_free(moment, tmp_path):
    kill = signal_at_step(signal.SIGKILL, 1, *moment)
    assert reacharm_apart("train", *flags(TINY), "--out", tmp_path, prepare=kill).status == -signal.SIGKILL
    assert (tmp_path / "robot.urdf").exists()
    (tmp_path / "mine.txt").touch()
    assert_refused(reacharm("train", *flags(TINY), "--out", tmp_path), "not empty")
    (tmp_path / "mine.txt").unlink()
    assert {path.name for path in tiny_run(tmp_path).glob(".*")} <= {".lock"}


def test_a_kill_before_the_first_checkpoint_starts_over(shared_run, tmp_path):
    reacharm_apart("train", *flags(TINY), "--out", tmp_path, prepare=signal_at_step(signal.SIGKILL))
    assert "starts over" in reacharm("train", "--resume", tmp_path).err
    np.testing.assert_equal(learned(tmp_path), learned(shared_run))


@pytest.mark.parametrize(("handling", "status"), [(signal.SIG_DFL, 129), (signal.SIG_IGN, 0)])
def test_a_closed_terminal_saves_unless_under_nohup(handling, status, tmp_path):
    def prepare():
        signal.signal(signal.SIGHUP, handling)
        signal_at_step(signal.SIGHUP)()

    assert reacharm_apart("train", *flags(TINY), "--out", tmp_path, prepare=prepare).status == status
    assert (tmp_path / "checkpoint.safetensors").exists()


@pytest.mark.parametrize("settings", [TINY, BASELINE], ids=["ours", "baseline"])
def test_a_signal_during_the_final_evaluation_loses_no_training(settings, tmp_path):
    interrupt = signal_at_step(signal.SIGTERM, 1, ArmProblem, "evaluate")
    stopped = reacharm_apart("train", *flags(settings), "--out", tmp_path, prepare=interrupt)
    assert stopped.status == 143 and not (tmp_path / "result.json").exists()
    resumed = resume_as_told(stopped)
    assert resumed.err.startswith(f"{tmp_path} has finished training, after 200 steps.\n")
    assert (tmp_path / "result.json").exists()


def test_a_file_size_limit_leaves_the_last_checkpoint(shared_run, tmp_path):
    def fill(*_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    prepare = partial(before_call, Loop, "advance", 31, fill)
    failed = reacharm_apart("train", *flags(TINY), *SAVE_ALWAYS, "--out", tmp_path, prepare=prepare)
    assert failed.status == 1 and "Could not write" in failed.err.splitlines()[-2]
    assert "from step 120 " in resume_as_told(failed).err
    np.testing.assert_equal(learned(tmp_path), learned(shared_run))


def test_a_full_disk_leaves_the_last_checkpoint(shared_run, tmp_path):
    """The run is the root of a disk with room for one late checkpoint, but not for the next beside it."""
    disk, rescued = tmp_path / "disk", tmp_path / "rescued"
    disk.mkdir()
    sizes = {
        path.name: len(data) + 4096 for path, data in contents(shared_run).items() if path.suffix != ".png"
    }
    size = sum(sizes.values()) + sizes["checkpoint.safetensors"] // 3
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c"], f"mount -t tmpfs -o size={size} none disk"
    if subprocess.run(shlex.join([*mount[0], mount[1]]), shell=True, cwd=tmp_path, check=False).returncode:
        pytest.skip("No tmpfs can be mounted here; the file size limit stands in.")
    script = f'{mount[1]} && "$@"; status=$?; cp -r disk rescued; exit $status'
    train = [sys.executable, "-m", "reacharm.scripts.train", *flags(TINY), *map(str, SAVE_ALWAYS)]
    failed = subprocess.run(
        [*mount[0], script, "sh", *train, "--out", "disk"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert failed.returncode == 1 and "No space left" in failed.stderr.splitlines()[-2]
    assert "from step" in reacharm("train", "--resume", rescued).err
    np.testing.assert_equal(learned(rescued), learned(shared_run))


def test_an_extended_run_equals_one_that_was_long_from_the_start(tmp_path):
    steady = TINY | {"final_learning_rate": 1.0}  # no schedule that depends on the budget
    short, long = tiny_run(tmp_path / "short", steady), tiny_run(tmp_path / "long", steady, steps=400)
    assert reacharm("train", "--resume", short, "--steps", "4e2").status == 0
    np.testing.assert_equal(learned(short), learned(long))
    assert tomllib.loads((short / "config.toml").read_text())["run"]["steps"] == 400


def test_extending_lifts_the_limit_that_ended_the_run(tmp_path):
    tiny_run(tmp_path, seconds=1e-3)
    assert read_metrics(tmp_path)[-1]["steps"] == 4
    reacharm("train", "--resume", tmp_path, "--steps", 200)
    assert read_metrics(tmp_path)[-1]["steps"] == 200


@pytest.mark.parametrize("more", [[], ["--steps", 200], ["--cores", 1, "--device", "cpu"]])
@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_resuming_a_finished_run_changes_nothing(more, has_checkpoint, run):
    if not has_checkpoint:
        (run / "checkpoint.safetensors").unlink()
    before = contents(run)
    resumed = reacharm("train", "--resume", run, *more, "--json")
    assert "has finished" in resumed.err and resumed.out == (run / "result.json").read_text()
    assert contents(run) == before


def test_a_resume_that_cannot_be_done_changes_nothing(run):
    before = contents(run)
    assert_refused(reacharm("train", "--resume", run, "--steps", 100), "has done 200 steps", "new total")
    for flag, value in (("--seed", 1), ("--agent", "td3"), ("--reward", "sparse"), ("--out", "other")):
        assert_refused(reacharm("train", "--resume", run, flag, value), "keeps its settings", flag[2:])
    assert contents(run) == before
    (run / "checkpoint.safetensors").unlink()
    assert_refused(reacharm("train", "--resume", run, "--steps", 400), "cannot be extended")


def test_a_baseline_starts_over_but_never_once_finished(tmp_path):
    interrupt = signal_at_step(signal.SIGINT, 31, Trainer, "_watch")
    stopped = reacharm_apart("train", *flags(BASELINE), "--out", tmp_path, prepare=interrupt)
    assert stopped.status == 130 and "Start it over" in stopped.err
    assert "starts over" in resume_as_told(stopped).err
    assert [row["steps"] for row in read_metrics(tmp_path)] == [100, 200]

    before = contents(tmp_path)
    assert "has finished" in reacharm("train", "--resume", tmp_path).err
    assert_refused(reacharm("train", "--resume", tmp_path, "--steps", 400), "cannot be extended")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("network", "step", "cause"),
    [("critic", 120, "diverged"), ("actor", 120, "actions"), ("policy", 196, "weights")],
)
def test_divergence_stops_the_run_and_keeps_the_best_policy(network, step, cause, tmp_path, monkeypatch):
    learn, best = DDPG.learn, []

    def spoil(agent, steps):
        learn(agent, steps)
        if steps == step:
            best.append((tmp_path / "policy.safetensors").read_bytes())
            getattr(agent, network).weights.fill_(np.nan)

    monkeypatch.setattr(DDPG, "learn", spoil)
    failed = reacharm("train", *flags(TINY), "--out", tmp_path)
    error, comfort = failed.err.splitlines()[-2:]
    assert failed.status == 1 and cause in error and "learning_rate" in error and "best policy" in comfort
    assert [(tmp_path / "policy.safetensors").read_bytes()] == best
    assert is_finite(load_state(tmp_path / "policy.safetensors"))
    assert evaluate(tmp_path)["episodes"] == 3


def test_a_run_that_fails_before_it_has_learned_frees_its_name(tmp_path):
    failed = reacharm("train", *flags(TINY), "--learning-rate", "1e30", "--out", tmp_path / "run")
    assert failed.status == 1 and "diverged" in failed.err
    assert not (tmp_path / "run").exists()
