"""Training from Python, with a user's own code."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from run_helpers import PATIENCE, PENDULUM, WITHOUT_TORCH, assert_refused, learned, reacharm, tiny_run

from reacharm.agents.ddpg import DDPG
from reacharm.common.errors import InputError
from reacharm.experiments import evaluate, load_policy, resume
from reacharm.experiments.runs.folder import read_metrics

pytestmark = pytest.mark.usefixtures("no_curves", "one_core")

SESSION = f"""
import os
import numpy as np
from reacharm.common import workers
workers.usable_cores = lambda: 2
from reacharm.experiments import train
print("began")
PAY = -2.0
def steady(outcome):
    open(f"paid-in-{{os.getpid()}}", "w").close()
    return np.full(len(outcome.q), PAY)

train("run", reward=steady, quiet=True, **{WITHOUT_TORCH | {"cores": 2, "steps": 100}})
"""


@pytest.mark.parametrize("how", [["plain.py"], ["-i"]], ids=["a script with no main guard", "typed in"])
def test_a_reward_defined_on_the_spot_reaches_the_workers(how, tmp_path):
    (tmp_path / "plain.py").write_text(SESSION)
    done = subprocess.run(
        [sys.executable, *how],
        input=SESSION,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=True,
    )
    assert done.stdout.count("began") == 1 and "Traceback" not in done.stderr
    assert len(list(tmp_path.glob("paid-in-*"))) == 2
    assert read_metrics(tmp_path / "run")[0]["episode_return"] == -2 * 30


def near(outcome):
    return -outcome.distance


def test_a_run_takes_its_own_reward_again_and_no_other(run, tmp_path):
    own = tiny_run(tmp_path / "own", reward=near)
    assert evaluate(own)["episodes"] == 3
    assert_refused(reacharm("train", "--resume", own), "custom:near", "FILE.py:NAME")
    for folder, reward in ((own, lambda outcome: outcome.distance), (run, near)):
        with pytest.raises(InputError, match="This run's reward is"):
            resume(folder, 300, reward=reward)
    assert read_metrics(resume(own, 300, reward=near, quiet=True).folder)[-1]["steps"] == 300


def test_a_reward_that_fails_leaves_the_name_free(tmp_path):
    with pytest.raises(InputError, match="reward must have shape"):
        tiny_run(tmp_path / "run", reward=lambda outcome: outcome.q)
    assert tiny_run(tmp_path / "run", reward=near).exists()


def test_an_agent_and_an_env_of_ones_own(tmp_path):
    class Mine(DDPG):
        pass

    def swing():
        return gymnasium.make("Pendulum-v1", max_episode_steps=10)

    tiny_run(tmp_path, PENDULUM, agent=Mine, env=swing)
    assert isinstance(load_policy(tmp_path, agent=Mine, env=swing), Mine)
    for given in ({"agent": Mine}, {"env": swing}):
        with pytest.raises(InputError, match="someone's own"):
            evaluate(tmp_path, **given)
    with pytest.raises(InputError, match="subclass of Agent"):
        tiny_run(tmp_path / "other", agent=swing)
    with pytest.raises(InputError, match="must return one"):
        tiny_run(tmp_path / "other", PENDULUM, env=lambda: None)


def test_training_in_a_thread(shared_run, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        np.testing.assert_equal(learned(pool.submit(tiny_run, tmp_path).result()), learned(shared_run))
