"""Relabelled steps must be what the env itself would have given for that goal."""

import gymnasium
import numpy as np
import pytest
from stable_baselines3 import DDPG, HerReplayBuffer
from stable_baselines3.common.env_checker import check_env

from reacharm.agents.agent import Transitions
from reacharm.agents.config import DDPGConfig
from reacharm.agents.parts.replay_buffer import ReplayBuffer
from reacharm.common.errors import InputError
from reacharm.envs.hindsight import Relabeller
from reacharm.envs.vector import ArmVectorEnv

EPISODE = 25


@pytest.mark.parametrize("n_steps", [1, 3])
@pytest.mark.parametrize(("guidance", "reward"), [("none", "sparse"), ("none", "dense"), ("ik", "dense")])
def test_relabelled_windows_equal_the_same_actions_played_for_that_goal(guidance, reward, n_steps):
    settings = {"control": "computed-torque", "guidance": guidance, "reward": reward, "episode_seconds": 0.5}
    envs = ArmVectorEnv(1, autoreset_mode="SameStep", snapshots=True, **settings)
    config = DDPGConfig(replay_size=1000, discount=0.9, n_steps=n_steps, hindsight=1.0)
    replay = ReplayBuffer(config, 1, Relabeller(envs.controller))
    random = np.random.default_rng(0)
    # Gentle actions, so that the tip is sometimes at rest and a relabelled step terminates.
    actions = random.uniform(-0.3, 0.3, (2 * EPISODE, 1, 3))
    observation, _ = envs.reset(seed=0)
    start, visited = envs.get_state(), []
    for action in actions:
        following, earned, terminated, truncated, info = envs.step(action)
        replay.add(
            Transitions(
                observation, action, earned, info["final_obs"], terminated, truncated, info["snapshots"]
            )
        )
        reached = info.get("final_info", info)
        visited.append(np.hstack([reached["tip"], reached["q"]]))
        observation = following

    # What the env gives along the first episode, for each goal that was achieved in it.
    twin, played = ArmVectorEnv(1, autoreset_mode="Disabled", **settings), []
    twin.reset()
    for goal in visited[:EPISODE]:
        route = np.broadcast_to(goal[:, 3:], start["route"].shape)
        twin.set_state(start | {"goal": goal[:, : start["goal"].shape[1]], "route": route})
        played.append([[value[0] for value in twin.step(action)[:3]] for action in actions[:EPISODE]])

    times = np.arange(1, EPISODE).repeat(6)
    sample, terminals = replay.windows(times, np.zeros_like(times), random), 0
    for time, (observation, _, earned, following, discount) in zip(
        times, zip(*sample, strict=True), strict=True
    ):
        # The goal must come from this step or a later one of the same episode.
        steps = min(played[time:], key=lambda steps: abs(steps[time - 1][0] - observation).max())
        total, weight = 0.0, 1.0
        for last, step_reward, terminated in steps[time : time + n_steps]:  # noqa: B007
            total, weight = total + weight * step_reward, 0.0 if terminated else 0.9 * weight
            if terminated:
                break
        assert observation == pytest.approx(steps[time - 1][0], abs=1e-4)
        assert following == pytest.approx(last, abs=1e-4)
        assert (earned, discount) == pytest.approx((total, weight), abs=1e-4)
        terminals += terminated
    assert 0 < terminals < len(times)


def test_the_goal_env_passes_the_checker_and_hides_the_goal_from_its_state():
    env = gymnasium.make("reacharm.envs:ReachGoal-v0")
    check_env(env.unwrapped)
    q = [0.3, 0.5, 1.0]
    first, second = (env.reset(options={"q": q, "target": [x, 0.1, 0.5]})[0] for x in (0.3, -0.4))
    assert first["observation"].tolist() == second["observation"].tolist()
    assert second["desired_goal"] == pytest.approx([-0.4, 0.1, 0.5])


def test_the_goal_env_does_not_terminate_on_success():
    env = gymnasium.make("reacharm.envs:ReachGoal-v0")
    env.reset(options={"q": [0, 0, 0], "target": [0, 0, 1.15]})
    _, reward, terminated, _, info = env.step(np.zeros(3))
    assert (reward, terminated, info["is_success"]) == (0.0, False, True)
    with pytest.raises(InputError, match="terminate_on_success"):
        gymnasium.make("reacharm.envs:ReachGoal-v0", terminate_on_success=True)


def test_stable_baselines3_relabels_the_goal_env():
    env = gymnasium.make("reacharm.envs:ReachGoal-v0", episode_seconds=0.5, reward="distance")
    model = DDPG(
        "MultiInputPolicy",
        env,
        buffer_size=1000,
        learning_starts=60,
        replay_buffer_class=HerReplayBuffer,
        policy_kwargs={"net_arch": [8]},
        seed=0,
    ).learn(80)
    batch = model.replay_buffer.sample(200)
    gap = batch.next_observations["achieved_goal"] - batch.observations["desired_goal"]
    assert batch.rewards[:, 0].numpy() == pytest.approx(-gap.norm(dim=1).numpy(), abs=1e-6)
    assert (batch.rewards == 0).any()  # only a relabelled goal is met exactly
    assert not batch.dones.any()
