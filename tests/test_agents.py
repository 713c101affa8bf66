"""Each agent learns a task whose right answer is known, in seconds."""

from copy import deepcopy
from functools import partial
from unittest.mock import patch

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from reacharm.agents.agent import HasOwnLoop, Setup, Transitions
from reacharm.agents.config import DDPGConfig, DQNConfig, QLearningConfig
from reacharm.agents.ddpg import DDPG
from reacharm.agents.dqn import DQN
from reacharm.agents.next_state_ddpg import NextStateDDPG
from reacharm.agents.parts import onednn
from reacharm.agents.parts.choices import Choices
from reacharm.agents.parts.networks import MLP
from reacharm.agents.parts.noise import Noise
from reacharm.agents.parts.optimizer import AdamW
from reacharm.agents.q_learning import QLearning
from reacharm.agents.registry import AGENTS, agent_class
from reacharm.agents.td3 import TD3
from reacharm.common.errors import InputError
from reacharm.common.machine import favours_onednn
from reacharm.common.workers import Host
from reacharm.experiments.exporting.actors import traced_action
from reacharm.experiments.exporting.tracing import Traced
from reacharm.experiments.problems.gymnasium_envs import GymnasiumEnvs, WellTyped
from reacharm.experiments.training.loop import Loop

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
    if isinstance(agent, HasOwnLoop):
        agent.run(GymnasiumEnvs(Host(), make_env, envs), lambda done: done < steps)
        return agent
    loop = Loop(agent, GymnasiumEnvs(Host(), make_env, envs))
    while loop.steps < steps:
        loop.advance()
    return agent


def mlp(*sizes, layer_norm=False, bfloat16=False):
    return MLP(sizes, np.random.default_rng(0), layer_norm, bfloat16)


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
        (DDPG, {"layer_norm": True}),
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
        def update(self, batch):
            actors[:] = actors or [self.actor.get_state()["weights"]]
            super().update(batch)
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
    network, inputs = mlp(4, 16, 9), torch.tensor(random.normal(size=(50, 4))).float()
    columns = torch.tensor(random.integers(9, size=50))
    results = [
        [output, *torch.autograd.grad(output.square().sum(), list(network.parameters()))]
        for output in (network(inputs, only=columns), network(inputs)[range(50), columns])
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


class Shifted(gymnasium.Env):
    """One step, which pays for the action that is 7 less than the observation."""

    observation_space, action_space = Discrete(3, start=5), Discrete(3, start=-2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.integers(5, 8)
        return self.state, {}

    def step(self, action):
        assert action in self.action_space
        return self.state, float(action == self.state - 7), True, False, {}


@pytest.mark.parametrize("name", ["dqn", "q-learning", "sb3-dqn", "sb3-ppo"])
def test_discrete_spaces_may_start_anywhere(name):
    small = {"hidden": (16,), "warmup_steps": 64, "batch_size": 64, "rollout_steps": 64, "layer_norm": True}
    small |= {"learning_rate": 0.03, "final_epsilon": 0.5}
    model = AGENTS[name][0]
    settings = {key: small[key] for key in small.keys() & model.model_fields}
    agent = trained(agent_class(model()), Shifted, 1000, **settings)
    assert agent.act(np.array([5, 6, 7])).tolist() == [-2, -1, 0]


def test_a_head_for_each_joint_grows_linearly_and_a_flat_one_is_refused():
    setup = Setup(Box(-1, 1, (4,)), Box(-1, 1, (7,)))
    assert DQN(DQNConfig(levels=9, dueling=False), setup).network.layers[-1].bias.numel() == 63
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


@pytest.mark.parametrize("layer_norm", [False, True])
def test_a_network_and_its_optimizer_take_the_steps_of_plain_torch(layer_norm):
    ours = deepcopy(mlp(3, 8, 2, layer_norm=layer_norm))
    theirs, inputs = deepcopy(ours.layers), torch.randn(16, 3, generator=torch.Generator().manual_seed(0))
    optimizers = {
        ours: AdamW(ours, 0.01, DDPGConfig(momentum=0.7, weight_decay=0.1)),
        theirs: torch.optim.AdamW(theirs.parameters(), 0.01, (0.7, 0.999), weight_decay=0.1),
    }
    for network, optimizer in optimizers.items():
        for _ in range(30):
            optimizer.zero_grad()
            (network(inputs) - 1).square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(ours.weights, torch.nn.utils.parameters_to_vector(theirs.parameters()))


def test_layer_norm_is_in_the_critics_alone():
    space = Box(-1, 1, (1,), np.float32)
    agent = TD3(TD3.Config(hidden=(4, 4), layer_norm=True), Setup(space, space))
    networks = agent.actor, agent.critic, agent.twin, agent.target_twin
    assert [str(network).count("LayerNorm") for network in networks] == [0, 2, 2, 2]


def test_a_network_with_layer_norm_is_exported_as_it_acts():
    space, random = Box(-1, 1, (3,), np.float32), np.random.default_rng(0)
    agent = DQN(DQNConfig(hidden=(8, 8), layer_norm=True), Setup(space, space))
    agent.set_policy({"weights": random.normal(size=len(agent.network.weights))})
    observations = random.normal(size=(50, 3)).astype(np.float32)
    np.testing.assert_array_equal(traced_action(agent, Traced(observations)).sample, agent.act(observations))


def test_bfloat16_learns_near_float32_and_acts_in_it():
    plain, coarse = (mlp(20, 400, 300, 2, bfloat16=each) for each in (False, True))
    inputs = torch.randn(64, 20, generator=torch.Generator().manual_seed(0))
    for network in plain, coarse:
        network(inputs).sum().backward()
    exact, rough = plain.layers[2].matrix.grad, coarse.layers[2].matrix.grad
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
    sample = agent.replay_buffer.sample(50, np.random.default_rng(0))
    assert sample.observation.max() == pytest.approx(0.7)
    assert sample.discount == pytest.approx(0.9)
