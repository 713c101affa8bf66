"""From the same weights and batches, 100 of our updates leave the same weights as stable-baselines3's."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from torch_threads import one_thread  # noqa: F401 (a fixture)

from reacharm.agents.agent import Setup, Transitions
from reacharm.agents.baselines.config import SB3DDPGConfig, SB3DQNConfig, SB3TD3Config
from reacharm.agents.baselines.matching import matched
from reacharm.agents.parts.replay_buffer import Batch
from reacharm.agents.registry import agent_class

UPDATES, BATCH, STORED = 100, 32, 120
SETUP = Setup(Box(-5, 5, (6,)), Box(-1, 1, (2,)), envs=1, steps=1000)
COMMON = {"hidden": (24, 16), "learning_rate": 1e-3, "discount": 0.9, "target_rate": 0.05}
COMMON |= {"batch_size": BATCH, "updates_per_step": 1.0, "fused_adam": False}
CASES = {
    "ddpg": SB3DDPGConfig(**COMMON, actor_delay=1, n_steps=1),
    "ddpg, 3-step": SB3DDPGConfig(**COMMON, actor_delay=2, n_steps=3, momentum=0.7),
    "td3": SB3TD3Config(**COMMON, actor_delay=2, n_steps=1, smoothing_noise=0.2, smoothing_limit=0.3),
    "dqn": SB3DQNConfig(**COMMON, levels=3, n_steps=1, target_interval=7, max_gradient_norm=0.2),
}

pytestmark = pytest.mark.usefixtures("one_thread")


class RandomEnv:
    """Random transitions, among them terminated ones, truncated ones and some that are both."""

    def __init__(self):
        self._random, self.transitions = np.random.default_rng(0), []

    def reset(self, seed):
        self._observation = self._draw()
        return self._observation, {}

    def send(self, actions):
        self._action = actions

    def receive(self):
        step, final = len(self.transitions), self._draw()
        reward = self._random.normal(0, 2, 1)
        flags = np.array([step % 5 == 4]), np.array([step % 7 == 6])
        self.transitions.append(Transitions(self._observation, self._action, reward, final, *flags))
        self._observation = self._draw() if np.any(flags) else final
        return self._observation, reward, *flags, {"final_obs": final}

    def _draw(self):
        return self._random.normal(size=(1, 6)).astype(np.float32)


class TorchNoise:
    """Gives our TD3 the draws that the library takes from torch's generator."""

    def standard_normal(self, shape, dtype):
        return torch.empty(shape).normal_().numpy()


def paired_networks(ours, model):
    if hasattr(model, "q_net"):
        return [(ours.network, model.q_net), (ours.target, model.q_net_target)]
    pairs = [(ours.actor, model.actor), (ours.target_actor, model.actor_target)]
    theirs = zip(model.critic.q_networks, model.critic_target.q_networks, strict=True)
    for (critic, target, _), (their_critic, their_target) in zip(ours.critics, theirs, strict=True):
        pairs += [(critic, their_critic), (target, their_target)]
    return pairs


def in_our_layout(module):
    return np.concatenate([weights.detach().numpy().T for weights in module.parameters()], axis=None)


def train_both(their_config, **our_changes):
    """Each network's weights at the start, ours at the end, and theirs at the end."""
    our_config, their_config = matched(their_config.model_copy(update={"warmup_steps": 1000}), SETUP.envs)
    ours = agent_class(our_config)(our_config.model_copy(update=our_changes), SETUP)
    theirs = agent_class(their_config)(their_config, SETUP)
    model, env = theirs.model, RandomEnv()

    # Each side fills its own replay, so that its reading of the done flags is part of the test.
    theirs.run(env, lambda steps: steps <= STORED)
    for transition in env.transitions[:STORED]:
        ours.remember(transition)
    model._current_progress_remaining, model._n_calls = 0.5, 0
    ours.decay_learning_rates(0.5)

    pairs = paired_networks(ours, model)
    start = [in_our_layout(module) for _, module in pairs]
    for (network, _), weights in zip(pairs, start, strict=True):
        network.set_state({"weights": weights})
    ours.random = TorchNoise()

    random = np.random.default_rng(1)
    for update in range(UPDATES):
        rows = random.integers(STORED, size=BATCH)
        model.replay_buffer.sample = lambda *_, rows=rows, **__: model.replay_buffer._get_samples(rows)
        torch.manual_seed(update)
        model.train(gradient_steps=1, batch_size=BATCH)
        model._on_step()  # where the library's DQN moves its target

        sample = ours.replay_buffer.windows(rows, np.zeros_like(rows), random)
        torch.manual_seed(update)
        ours.updates += 1
        ours.update(Batch(*map(ours.tensor, sample)))
    our_end = [network.get_state()["weights"] for network, _ in pairs]
    return start, our_end, [in_our_layout(module) for _, module in pairs]


@pytest.mark.parametrize("case", CASES)
def test_updates_leave_the_same_weights(case):
    for start, ours, theirs in zip(*train_both(CASES[case]), strict=True):
        assert abs(theirs - start).max() > 2e-3
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-6)


@pytest.mark.parametrize(
    ("case", "change"),
    [
        ("ddpg", {"discount": 0.89}),
        ("td3", {"smoothing_limit": 0.4}),
        ("dqn", {"double": True}),
        ("dqn", {"max_gradient_norm": None}),
    ],
)
def test_a_small_difference_in_the_algorithm_would_show(case, change):
    _, ours, theirs = train_both(CASES[case], **change)
    assert abs(np.concatenate(ours) - np.concatenate(theirs)).max() > 1e-4
