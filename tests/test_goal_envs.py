"""Any Gymnasium goal env, with hindsight through its own reward."""

import sys

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict
from run_helpers import NETWORK, RUN, assert_refused, flags, learned, reacharm, tiny_run

from reacharm.agents.agent import Transitions
from reacharm.agents.config import DDPGConfig
from reacharm.agents.parts.replay_buffer import ReplayBuffer
from reacharm.common.errors import InputError
from reacharm.experiments import load_policy, resume, train
from reacharm.experiments.problems.gymnasium_envs import make_env
from reacharm.experiments.runs.folder import read_metrics

pytestmark = pytest.mark.usefixtures("no_curves")
cloudpickle.register_pickle_by_value(sys.modules[__name__])  # a worker cannot import a test


class Point(gymnasium.Env):
    """In millimetres, far from the origin. Only 0.5% of the square pays."""

    square = Box(1000, 2000, (2,), np.float32)
    observation_space = Dict(observation=square, achieved_goal=square, desired_goal=square)
    action_space = Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(1000, 2000, (2, 2)).astype(np.float32)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        self.position, self.time = (self.position + 150 * action).clip(1000, 2000), self.time + 1
        reward = self.compute_reward(self.position, self.goal, {})
        return self.observe(), reward, False, self.time == 12, {"is_success": reward == 0}

    def observe(self):
        return {"observation": self.position, "achieved_goal": self.position, "desired_goal": self.goal}

    def compute_reward(self, achieved, desired, info):
        return (np.linalg.norm(achieved - desired, axis=-1) < 40) - 1.0


class OneAtATime(Point):
    def compute_reward(self, achieved, desired, info):
        return float(np.linalg.norm(achieved - desired) < 40) - 1

    def compute_terminated(self, achieved, desired, info):
        return self.compute_reward(achieved, desired, info) == 0


TINY = RUN | NETWORK | {"env": Point, "warmup_steps": 60, "final_learning_rate": 1.0}


def test_hindsight_solves_a_sparse_reward_and_the_policy_takes_dictionaries(tmp_path):
    quick = {"hidden": [32, 32], "batch_size": 64, "learning_rate": 5e-3, "actor_learning_rate": 3e-3}
    quick |= {"env": Point, "warmup_steps": 200, "updates_per_step": 0.25, "validate_every": 1000, "cores": 1}
    quick |= {"stop_at_success": 0.9, "validation_episodes": 40, "evaluation_episodes": 40, "quiet": True}
    trained = train(tmp_path / "with", steps=10_000, **quick)
    steps = int(read_metrics(trained.folder)[-1]["steps"])
    assert trained.result["success_rate"] >= 0.8 and steps < 10_000
    assert train(tmp_path / "without", steps=steps, hindsight=0, **quick).result["success_rate"] < 0.5

    envs, policy = gymnasium.vector.SyncVectorEnv([Point] * 10), load_policy(trained.folder, env=Point)
    observations, _ = envs.reset(seed=0)
    for _ in range(12):
        observations, rewards, *_ = envs.step(policy.act(observations))
    assert (rewards == 0).mean() >= 0.7


@pytest.mark.parametrize("kind", [Point, OneAtATime])
def test_relabelling_gives_what_the_env_would_have(kind):
    env = make_env(kind)
    seen = np.array([env.reset(seed=seed)[0] for seed in range(3)])
    goals = env.goals.achieved(seen) + np.array([[0, 39], [41, 0], [0, 0]], np.float32)
    rewards, terminated = env.goals.score(seen, goals)
    assert rewards.tolist() == [0, -1, 0]
    assert terminated.tolist() == [kind is OneAtATime and reward == 0 for reward in rewards]
    env.unwrapped.goal = goals[-1]
    expected = env.observation_space.flatten(env.unwrapped.observe())
    np.testing.assert_array_equal(env.goals.observe(seen, goals)[-1], expected)
    np.testing.assert_allclose(env.goals.observe(seen, goals)[0, 6:8], [0, 39], atol=1e-3)


def test_steps_after_which_the_achieved_goal_moved_are_favoured():
    """Of 10 envs, only the first ever moves, and only in the second of four steps."""
    env, config = make_env(Point), DDPGConfig(hindsight=1e-9, moved_share=0.5)
    buffer = ReplayBuffer(config, 10, env.goals)
    seen = np.full((5, 10, 10), 1000, np.float32)
    seen[2:, 0] += 100
    for time in range(4):
        names, ended = np.stack([np.full(10, time), np.arange(10)], 1), np.full(10, time == 3)
        snapshots = np.stack(seen[time : time + 2], axis=1)
        buffer.add(
            Transitions(seen[time], names, np.zeros(10), seen[time + 1], ended & False, ended, snapshots)
        )
    time, arm = buffer.sample(4000, np.random.default_rng(0)).action.T
    assert ((arm == 0) & (time < 2)).mean() == pytest.approx(0.5 + 0.5 * 2 / 40, abs=0.03)


def test_a_run_resumes_exactly_and_in_a_worker(tmp_path, many_cores):
    whole, half = tiny_run(tmp_path / "whole", TINY), tiny_run(tmp_path / "half", TINY, steps=100)
    resume(half, 200, quiet=True, env=Point, cores=2)
    np.testing.assert_equal(learned(half), learned(whole))


@pytest.mark.parametrize("agent", ["td3", "dqn", "sb3-ddpg", "sb3-sac", "sb3-dqn"])
def test_every_off_policy_agent_relabels(agent, tmp_path):
    batches = []

    class Watched(Point):
        def compute_reward(self, achieved, desired, info):
            batches.append(achieved.size > 4)
            return super().compute_reward(achieved, desired, info)

    tiny_run(
        tmp_path, TINY, env=Watched, agent=agent, steps=100, moved_share=0 if "sb3" not in agent else None
    )
    observation = {key: value[None] for key, value in Point().reset(seed=0)[0].items()}
    assert any(batches) and load_policy(tmp_path, env=Watched).act(observation).shape == (1, 2)


def test_our_own_goal_env_from_the_command(tmp_path):
    env = ["--env", "reacharm.envs:ReachGoal-v0"]
    trained = reacharm("train", *flags(RUN | NETWORK), *env, "--out", tmp_path)
    assert "Recipes: goal-env, goal-env-costs." in trained.err and "Success 0.0%" in trained.out


def test_what_cannot_work_is_refused(tmp_path):
    class NeedsInfo(Point):
        def compute_reward(self, achieved, desired, info):
            return info["reward"] if achieved is not self.position else -1

    for words, settings in {
        "two goals alone": {"env": NeedsInfo},
        "n_steps": {"agent": "sb3-ddpg", "n_steps": 2},
        "Raise warmup_steps": {"agent": "sb3-ddpg", "warmup_steps": 4},
        "would ignore moved_share": {"hindsight": 0, "moved_share": 0.1},
    }.items():
        with pytest.raises(InputError, match=words):
            tiny_run(tmp_path / "run", TINY | settings)
    assert_refused(
        reacharm("train", "--agent", "sb3-ddpg", "--hindsight", 0.5, "--out", tmp_path), "goal env"
    )
