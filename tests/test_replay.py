"""The replay buffer against a plain list of steps, walked one at a time."""

import numpy as np
import pytest

from reacharm.agents.agent import Transitions
from reacharm.agents.config import DDPGConfig
from reacharm.agents.parts.replay_buffer import ReplayBuffer

ENVS, DISCOUNT = 3, 0.9


def buffer(length, n_steps, envs=ENVS):
    return ReplayBuffer(DDPGConfig(replay_size=length * envs, discount=DISCOUNT, n_steps=n_steps), envs)


def random_history(random, length):
    """Each observation is (time, env), so a sampled row names its own origin."""
    history = []
    for time in range(length):
        observation = np.array([[time, env] for env in range(ENVS)], np.float32)
        ends = random.random((2, ENVS)) < 0.12
        action, reward = random.normal(size=(ENVS, 2)), random.normal(size=ENVS)
        history.append(Transitions(observation, action, reward, observation + 0.5, *ends))
    return history


def plain_window(history, time, env, n_steps):
    total, weight = 0.0, 1.0
    for step in history[time : time + n_steps]:
        total += weight * step.reward[env]
        weight *= DISCOUNT
        if step.terminated[env] or step.truncated[env]:
            break
    return total, step.next_observation[env], 0.0 if step.terminated[env] else weight


@pytest.mark.parametrize("n_steps", [1, 3, 8])
@pytest.mark.parametrize("capacity", [4, 25, 1000])
def test_samples_equal_the_plain_reference_at_every_moment(n_steps, capacity):
    random = np.random.default_rng(n_steps + capacity)
    history = random_history(random, 70)
    replay = buffer(capacity, n_steps)
    for count, step in enumerate(history, start=1):
        replay.add(step)
        for observation, action, reward, following, discount in zip(*replay.sample(20, random), strict=True):
            time, env = map(int, observation)
            assert count - capacity <= time < count
            expected = plain_window(history[:count], time, env, n_steps)
            assert action == pytest.approx(history[time].action[env], rel=1e-6)
            assert (reward, discount) == pytest.approx(expected[::2], abs=1e-5)
            assert following.tolist() == expected[1].tolist()


def test_every_stored_step_is_drawn_equally_often():
    random = np.random.default_rng(0)
    replay = buffer(10, 3)
    for step in random_history(random, 27):
        replay.add(step)
    rows, counts = np.unique(replay.sample(60_000, random).observation, axis=0, return_counts=True)
    assert rows.tolist() == [[time, env] for time in range(17, 27) for env in range(ENVS)]
    assert counts == pytest.approx(2000, rel=0.1)


@pytest.mark.parametrize(("terminated", "target"), [(False, -5.5), (True, -1.0)])
def test_a_time_limit_is_not_a_terminal_state(terminated, target):
    replay, zero = buffer(10, 1, envs=1), np.zeros((1, 1))
    replay.add(
        Transitions(zero, zero, np.array([-1.0]), zero, np.array([terminated]), np.array([not terminated]))
    )
    sample = replay.sample(1, np.random.default_rng(0))
    assert sample.reward + sample.discount * -5 == pytest.approx(target)


def test_a_restored_replay_goes_on_the_same():
    history = random_history(np.random.default_rng(0), 40)
    first, second = (buffer(15, 4) for _ in range(2))
    for step in history[:22]:
        first.add(step)
    second.set_state(first.get_state())
    for step in history[22:]:
        first.add(step)
        second.add(step)
    np.testing.assert_equal(*(replay.sample(200, np.random.default_rng(1)) for replay in (first, second)))
