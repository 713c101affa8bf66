"""training.csv, against an env whose rewards are known."""

import shutil

import gymnasium
import numpy as np
import pytest
from run_helpers import NETWORK, ROOT, RUN, tiny_run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from reacharm.experiments import resume
from reacharm.experiments.runs.folder import TRAINING_LOG, read_metrics
from reacharm.experiments.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("one_core", "no_curves")


class Counting(gymnasium.Env):
    """Episodes of 7 steps. Its nth step since it was made pays n."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))
    count = 0

    def reset(self, **_):
        return np.zeros(1), {}

    def step(self, action):
        self.count += 1
        return np.zeros(1), self.count, False, self.count % 7 == 0, {}


def columns(folder):
    rows = read_metrics(folder, TRAINING_LOG)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


@pytest.mark.parametrize("agent", ["ddpg", "sb3-ddpg"])
def test_it_holds_the_returns_and_losses_under_either_loop(agent, tmp_path):
    log = columns(tiny_run(tmp_path, RUN | NETWORK, env=Counting, agent=agent, steps=400, validate_every=400))
    assert log["steps"].tolist() == [100, 200, 300, 400]
    each = log["steps"].astype(int) // 4
    assert log["running_return"].tolist() == [sum(range(n - 6, n + 1)) for n in each]
    assert log["reward"].tolist() == (each - 12).tolist()  # the middle of the last 25
    ends = [[n for n in range(last - 24, last + 1) if n % 7 == 0] for last in each]
    assert log["episodes"].tolist() == [4 * len(ended) for ended in ends]
    np.testing.assert_allclose(log["episode_return"], [7 * np.mean(ended) - 21 for ended in ends])
    assert (log["critic_loss"][1:] > 0).all() and len({*log["actor_loss"][1:]}) == 3


def test_it_and_tensorboard_are_exact_when_a_resume_repeats_steps(tmp_path, monkeypatch):
    monkeypatch.setattr("reacharm.experiments.training.log.FEWEST_STEPS", 12)
    whole = columns(tiny_run(tmp_path / "whole"))
    save = Trainer._save

    def save_once_and_crash_later(trainer):
        if trainer.steps == 200:
            raise ZeroDivisionError
        if trainer.steps == 140:
            save(trainer)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "_save", save_once_and_crash_later)
        tiny_run(tmp_path / "cut", tensorboard=True, checkpoint_seconds=0)
    resume(tmp_path / "cut", quiet=True)
    np.testing.assert_equal(columns(tmp_path / "cut") | {"seconds": 0}, whole | {"seconds": 0})
    board = EventAccumulator(str(tmp_path / "cut/tensorboard")).Reload()
    logged = [(event.step, event.value) for event in board.Scalars("training/critic_loss")]
    expected = np.c_[whole["steps"], whole["critic_loss"]]
    np.testing.assert_allclose(logged, expected[np.isfinite(whole["critic_loss"])], rtol=1e-6)
    assert [event.step for event in board.Scalars("success_rate")] == [100, 200]


def test_an_older_run_logs_from_its_resume_and_counts_no_part_of_an_episode(tmp_path):
    run = shutil.copytree(ROOT / "tests/runs/format-1", tmp_path / "run")
    resume(run, steps=500, quiet=True)
    log = columns(run)
    assert log["steps"][0] > 200 and log["episodes"][1] > 0
    assert np.isnan(log["episode_return"][:2]).all() and np.isnan(log["running_return"][:2]).all()
    assert np.isfinite(log["running_return"][-1])
