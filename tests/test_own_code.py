"""A user's reward and agent from a file, in every command. Only the caller's word executes the file."""

import os
import signal
from pathlib import Path

import pytest
from run_helpers import TINY, assert_refused, edit, flags, reacharm, run_job_here

from reacharm.experiments import load_policy
from reacharm.experiments.jobs import executors
from reacharm.experiments.runs.folder import read_metrics
from reacharm.experiments.runs.plan import make_plan
from reacharm.experiments.training.loop import Loop

pytestmark = pytest.mark.usefixtures("no_curves", "one_core")

MINE = """
import numpy as np
from reacharm.agents.config import DDPGConfig
from reacharm.agents.ddpg import DDPG

open("executed", "w").close()

def flat(outcome):
    return np.full(len(outcome.q), 2.0)

class MyConfig(DDPGConfig):
    extra: int = 1

class Mine(DDPG):
    Config = MyConfig
"""
OWN = ["--reward", "my code.py:flat", "--agent", "my code.py:Mine"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(executors, "run_job", run_job_here)
    Path("my code.py").write_text(MINE)


def test_a_run_needs_the_file_again_and_says_how(monkeypatch):
    advance = Loop.advance
    with monkeypatch.context() as patch:
        patch.setattr(Loop, "advance", lambda loop: os.kill(os.getpid(), signal.SIGINT) or advance(loop))
        stopped = reacharm("train", *flags(TINY), *OWN, "--out", "run").err
    assert "Recipes: reach, reach-guided-few-joints.\nYour reward gets the recipes for dense" in stopped
    assert stopped.endswith("--resume run --reward 'my code.py:flat' --agent 'my code.py:Mine'\n")
    assert reacharm("train", "--resume", "run", *OWN).status == 0
    assert read_metrics(Path("run"))[-1]["episode_return"] == 2 * 30

    small = ["--episodes", 1, "--width", 64, "--height", 64, "--slow-motion", 0.1]
    for command in (["evaluate", "--json"], ["record", *small], ["export", "--force", "--out", "a.onnx"]):
        assert_refused(reacharm(*command, "run"), "someone's own", "--agent FILE.py:CLASS")
        assert reacharm(*command, "run", *OWN).status == 0
    assert load_policy("run", agent="my code.py:Mine").joint_names
    assert_refused(reacharm("evaluate", "run", "--agent", "my code.py:Min"), "did you mean 'Mine'?")


def test_compare_and_tune_take_the_file():
    small = ["--steps", 64, "--validation-episodes", 1, "--episode-seconds", 0.5, *OWN[:2]]
    tuned = reacharm("tune", *small, *OWN[2:], "--trials", 1, "--out", "best.toml")
    assert tuned.out.endswith("--config best.toml --reward 'my code.py:flat' --agent 'my code.py:Mine'\n")
    once = ["--seeds", 1, "--evaluation-episodes", 1, "--validate-every", 64, "--no-video"]
    assert "\nMine " in reacharm("compare", *small, *once, "--agents", "my code.py:Mine").out


def test_a_users_config_may_name_a_file_beside_it(tmp_path, monkeypatch):
    Path("a.toml").write_text(
        '[task]\nreward = "my code.py:flat"\n[agent]\nname = "my code.py:Mine"\nextra = 5'
    )
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    config = make_plan({}, tmp_path / "a.toml").config
    assert (config.task.reward, config.agent.name, config.agent.extra) == ("custom:flat", "custom:Mine", 5)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('reward = "dense"', 'reward = "my code.py:flat"'),
        ('name = "ddpg"', 'name = "my code.py:Mine"'),
        ('name = "reach"', 'name = "my code.py:Mine"'),
        ("[run]", '[run]\nenv = "my code.py:flat"'),
    ],
)
def test_a_runs_config_executes_nothing(old, new, run):
    Path("my code.py").copy_into(run)
    edit(run / "config.toml", old, new)
    for command in (["--config", run / "config.toml"], ["--resume", run, "--steps", 400]):
        assert reacharm("train", *command).status == 2
    assert not Path("executed").exists()
