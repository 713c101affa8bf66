"""Each agent learns a task whose right answer is known, in seconds."""

from functools import partial
from unittest.mock import patch

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from reacharm.agents import onednn
from reacharm.agents.agent import Setup, Transitions
from reacharm.agents.choices import Choices
from reacharm.agents.config import DDPGConfig, DQNConfig, QLearningConfig
from reacharm.agents.ddpg import DDPG
from reacharm.agents.dqn import DQN
from reacharm.agents.networks import Adam, Network
from reacharm.agents.next_state_ddpg import NextStateDDPG
from reacharm.agents.noise import Noise
from reacharm.agents.q_learning import QLearning
from reacharm.agents.td3 import TD3
from reacharm.common.errors import InputError
from reacharm.common.processor import favours_onednn
from reacharm.experiments.gymnasium_problem import ReplayableEnvs, WellTyped
from reacharm.experiments.loop import Loop

torch.set_num_threads(1)


class Remember(gymnasium.Env):
    """Two steps. The first action should be 1 + 2x, but is paid for only on the second step."""

    observation_space = Box(-4, 4, (3,), np.float32)
    action_space = Box(-1, 3, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.array([0, self.np_random.uniform(-0.8, 0.8), 0], np.float32)
        return self.state, {}

    def step(self, action):
        second, x, miss = self.state
        self.state = np.array([1, 0, action[0] - (1 + 2 * x)], np.float32)
        return self.state, -float(second * abs(miss)), bool(second), False, {}


def trained(agent_class, make_env, steps, envs=16, **settings):
    spaces = make_env().observation_space, make_env().action_space
    agent = agent_class(agent_class.Config.parse(settings), Setup(*spaces, envs, steps))
    loop = Loop(agent, ReplayableEnvs(make_env, envs))
    while loop.steps < steps:
        loop.advance()
    return agent


def worst_miss(agent_class, **settings):
    agent = trained(
        agent_class,
        Remember,
        5000,
        hidden=(32, 32),
        batch_size=64,
        discount=0.9,
        updates_per_step=0.25,
        **settings,
    )
    x = np.linspace(-0.7, 0.7, 15)
    return abs(agent.act(np.stack([0 * x, x, 0 * x], axis=1))[:, 0] - (1 + 2 * x)).max()


@pytest.mark.parametrize(
    ("agent_class", "settings"),
    [
        (DDPG, {}),
        (DDPG, {"n_steps": 3, "noise": "ornstein-uhlenbeck"}),
        (DDPG, {"bfloat16": True}),
        (DDPG, {"policy_rate": 0.05, "weight_decay": 0.02}),
        (TD3, {}),
        (NextStateDDPG, {"critic_sees_next_state": True}),
    ],
)
def test_the_actor_critics_learn(agent_class, settings):
    assert worst_miss(agent_class, smoothness_penalty=0, noise_spread=1, noise_scale=0.5, **settings) < 0.2


def test_ddpg_fails_that_test_with_the_sign_of_its_actor_loss_flipped():
    class Flipped(DDPG):
        def actor_loss(self, batch):
            return -super().actor_loss(batch)

    assert worst_miss(Flipped, smoothness_penalty=0, saturation_penalty=0, noise_spread=1) > 2


@pytest.mark.parametrize(
    "settings", [{}, {"head": "flat", "double": False, "dueling": False, "loss": "huber"}]
)
def test_dqn_learns(settings):
    assert worst_miss(DQN, levels=11, level_power=1, final_epsilon=1, learning_rate=0.01, **settings) < 0.4


def test_the_kept_policy_is_a_running_average_of_the_actor():
    actors = []

    class Watched(DDPG):
        def update(self, batch, pace):
            actors[:] = actors or [self.actor.get_state()["weights"]]
            super().update(batch, pace)
            actors.append(self.actor.get_state()["weights"])

    agent = trained(Watched, Remember, 1600, hidden=(8,), actor_delay=1, policy_rate=0.1)
    shares = 0.1 * 0.9 ** np.arange(len(actors))[::-1]
    shares[0] *= 10  # the first actor is where the average starts
    np.testing.assert_allclose(agent.get_policy()["weights"], shares @ actors, atol=1e-5)
    assert abs(actors[-1] - shares @ actors).max() > 1e-3


@pytest.mark.parametrize(("agent_type", "config_type"), [(DDPG, DDPGConfig), (DQN, DQNConfig)])
def test_onednn_gives_the_plain_update_and_leaves_torch_as_it_was(agent_type, config_type):
    """Adam's first mean is the gradient. Only processors that get oneDNN by default must keep 32 bits."""
    space, random, gradients = Box(-1, 1, (2,), np.float32), np.random.default_rng(0), []
    first, action, second = random.uniform(-1, 1, (3, 64, 2)).astype(np.float32)
    for fast in (False, True):
        config = config_type(hidden=(200, 300), onednn=fast, warmup_steps=0, updates_per_step=1.0)
        agent = agent_type(config, Setup(space, space, envs=64, steps=100))
        agent.remember(Transitions(first, action, first[:, 0], second, *np.zeros((2, 64), bool)))
        with patch.object(onednn, "products", wraps=onednn.products) as products:
            agent.learn(1)
        assert products.called == fast
        gradients.append(agent.get_state()["critic0_adam" if agent_type is DDPG else "adam"]["mean"])
    error = np.linalg.norm(gradients[1] - gradients[0]) / np.linalg.norm(gradients[0])
    assert error < (1e-5 if favours_onednn() else 0.1)
    assert error > 0 or not favours_onednn()  # or the switch did nothing
    assert torch.backends.mkldnn.matmul.fp32_precision == "none"


def test_the_huber_loss_is_squared_within_its_width_and_straight_beyond():
    space = Box(-1, 1, (1,), np.float32)
    agent = DDPG(DDPGConfig(loss="huber", huber_width=0.1), Setup(space, space))
    errors = torch.tensor([0.05, -3.0], requires_grad=True)
    agent.td_loss(errors, torch.zeros(2)).backward()
    assert (2 * errors.grad).tolist() == pytest.approx([0.05, -0.1])


def test_one_output_of_each_row_has_the_value_and_gradients_that_it_has_among_all():
    random = np.random.default_rng(0)
    network, inputs = Network([4, 16, 9], random), torch.tensor(random.normal(size=(50, 4))).float()
    columns = torch.tensor(random.integers(9, size=50))
    results = [
        [output, *torch.autograd.grad(output.square().sum(), network.parameters)]
        for output in (network.output_at(inputs, columns), network(inputs)[range(50), columns])
    ]
    torch.testing.assert_close(*results)


def optimal_values(env, discount):
    """Value iteration on the env's own table of transitions."""
    values = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(300):
        best = values.max(axis=1)
        for state, action in np.ndindex(values.shape):
            outcomes = env.unwrapped.P[state][action]
            values[state, action] = sum(
                p * (r + discount * best[to] * (not end)) for p, to, r, end in outcomes
            )
    return values


@pytest.mark.parametrize(
    ("make_env", "visitable"),
    [
        (partial(gymnasium.make, "CliffWalking-v1", max_episode_steps=500), range(37)),
        (partial(gymnasium.make, "FrozenLake-v1", is_slippery=False), [0, 1, 2, 3, 4, 6, 8, 9, 10, 13, 14]),
    ],
)
def test_q_learning_converges_to_value_iteration(make_env, visitable):
    agent = trained(QLearning, make_env, 80_000, discount=0.9, learning_rate=0.8, final_epsilon=0.8)
    np.testing.assert_allclose(agent.table[visitable], optimal_values(make_env(), 0.9)[visitable], atol=1e-4)


def test_q_learning_learns_through_bins():
    agent = trained(
        QLearning, Remember, 20_000, bins=25, feature_limit=2.5, levels=9, level_power=1, final_epsilon=1
    )
    x = np.array([-0.6, -0.2, 0.2, 0.6])
    assert agent.act(np.stack([0 * x, x, 0 * x], axis=1))[:, 0] == pytest.approx(1 + 2 * x, abs=0.41)


def test_a_head_for_each_joint_grows_linearly_and_a_flat_one_is_refused():
    setup = Setup(Box(-1, 1, (4,)), Box(-1, 1, (7,)))
    assert DQN(DQNConfig(levels=9, dueling=False), setup).network.sizes[-1] == 63
    with pytest.raises(InputError, match="4,782,969 actions"):
        DQN(DQNConfig(levels=9, head="flat"), setup)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    "space", [Discrete(4, start=-1), MultiDiscrete([3, 3], start=[0, 5]), Box(-2, 6, (2,))]
)
def test_choices_map_onto_the_action_space_and_back(space, flat):
    choices = Choices(space, QLearningConfig(levels=5), flat)
    picks = np.random.default_rng(0).integers(choices.options, size=(50, choices.heads))
    actions = choices.to_actions(picks)
    assert all(space.contains(action) for action in actions)
    assert (choices.from_actions(actions) == picks).all()


@pytest.mark.parametrize(("kind", "correlation"), [("gaussian", 0.0), ("ornstein-uhlenbeck", 0.85)])
def test_noise_has_its_scale_and_its_memory(kind, correlation):
    noise = Noise(DDPGConfig(noise=kind, noise_scale=0.4, noise_spread=4), envs=3, size=100)
    random = np.random.default_rng(0)
    draws = np.array([noise.draw(random) for _ in range(500)])[50:]
    assert draws.std(axis=(0, 2)) == pytest.approx([0.4, 0.2, 0.1], rel=0.03)
    assert np.corrcoef(draws[1:, 0].ravel(), draws[:-1, 0].ravel())[0, 1] == pytest.approx(
        correlation, abs=0.02
    )


def test_our_adam_takes_the_steps_of_torchs():
    ours = Network([3, 8, 2], np.random.default_rng(0))
    theirs, inputs = ours.copy(), torch.randn(16, 3, generator=torch.Generator().manual_seed(0))
    adam, reference = (
        Adam(ours, 0.7, 0.1),
        torch.optim.AdamW(theirs.parameters, 0.01, (0.7, 0.999), weight_decay=0.1),
    )
    for _ in range(30):
        adam.minimise((ours(inputs) - 1).square().mean(), 0.01)
        reference.zero_grad()
        (theirs(inputs) - 1).square().mean().backward()
        reference.step()
    torch.testing.assert_close(ours.weights, theirs.weights)


def test_bfloat16_learns_near_float32_and_acts_in_it():
    plain, coarse = (
        Network([20, 400, 300, 2], np.random.default_rng(0), bfloat16=each) for each in (False, True)
    )
    inputs = torch.randn(64, 20, generator=torch.Generator().manual_seed(0))
    exact, rough = (torch.autograd.grad(net(inputs).sum(), net.parameters[2])[0] for net in (plain, coarse))
    assert 0 < (rough - exact).norm() < 0.05 * exact.norm()
    with torch.inference_mode():
        assert torch.equal(plain(inputs), coarse(inputs))


def test_q_learning_counts_every_env_in_a_shared_cell_and_bins_any_box():
    space = Box(np.array([20, 3]), np.array([100, 3]), dtype=np.float32)
    agent = QLearning(QLearningConfig(learning_rate=1), Setup(space, Discrete(1)))
    seen, ended = np.array([[20.0, 3]] * 4), np.ones(4, bool)
    agent.remember(Transitions(seen, np.zeros(4, int), np.array([1.0, 1, 1, 0]), seen, ended, ~ended))
    assert agent.value(np.array([[20.0, 3], [29, 3]])).tolist() == [0.75, 0]


def test_an_env_with_careless_types_is_stored_as_its_spaces_promise():
    class Careless(Remember):
        def reset(self, *, seed=None, options=None):
            return np.array([0, 0, 0]), {}

        def step(self, action):
            return [0.7, 0, 0], np.array([1.0]), 0, 0, {}

    agent = trained(DDPG, lambda: WellTyped(Careless()), 50, envs=1, discount=0.9)
    sample = agent.replay.sample(50, np.random.default_rng(0))
    assert sample.observation.max() == pytest.approx(0.7)
    assert sample.discount == pytest.approx(0.9)
