import inspect

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium.spaces import Box
from torch_threads import one_thread  # noqa: F401 (a fixture)

from reacharm.agents.agent import Setup
from reacharm.agents.baselines.config import SB3DDPGConfig
from reacharm.agents.registry import AGENTS, agent_class
from reacharm.common.errors import InputError, RunError
from reacharm.experiments import evaluate, load_policy, train
from reacharm.experiments.recipes.choosing import preset
from reacharm.experiments.runs.folder import kept_policy, read_metrics

BASELINES = [name for name in AGENTS if name.startswith("sb3-")]
SPACE, ENVS = Box(-1, 1, (1,)), 8

pytestmark = pytest.mark.usefixtures("one_thread")


class CopyTheObservation:
    """Episodes of one step, which pay most for an action equal to the observation."""

    def reset(self, seed):
        self._random = np.random.default_rng(seed)
        return self._draw(), {}

    def send(self, actions):
        if not np.isfinite(actions).all():
            raise InputError("action must be finite")
        self._rewards = -abs(actions - self._observations)[:, 0]

    def receive(self):
        final, ended = self._observations, np.ones(ENVS, bool)
        return self._draw(), self._rewards, ended, ~ended, {"final_obs": final}

    def _draw(self):
        self._observations = self._random.uniform(-0.8, 0.8, (ENVS, 1)).astype(np.float32)
        return self._observations


def make(name, steps=1, seed=0, **settings):
    model = AGENTS[name][0]
    small = {"hidden": (32,), "batch_size": 64, "warmup_steps": 100, "rollout_steps": 128}
    small |= {"learning_rate": 0.01, "updates_per_step": 1 / 8, "level_power": 1.0}
    config = model(**{key: small[key] for key in small if key in model.model_fields} | settings)
    return agent_class(config)(config, Setup(SPACE, SPACE, ENVS, steps, seed))


def trained(name, steps, **settings):
    agent = make(name, steps, **settings)
    agent.run(CopyTheObservation(), lambda done: done < steps)
    return agent


@pytest.mark.parametrize("name", BASELINES)
def test_it_learns_and_its_weights_carry_the_policy(name):
    agent, fresh = trained(name, 1600), make(name, seed=1)
    observations = np.linspace(-0.7, 0.7, 15, dtype=np.float32)[:, None]
    assert abs(fresh.act(observations) - observations).mean() > 0.2
    assert abs(agent.act(observations) - observations).mean() < 0.15
    fresh.set_policy(agent.get_policy())
    np.testing.assert_array_equal(fresh.act(observations), agent.act(observations))


def test_a_seed_gives_the_same_weights():
    first, again, other = (trained("sb3-td3", 200, seed=seed).get_policy() for seed in (3, 3, 4))
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first["mu.0.weight"], other["mu.0.weight"])


@pytest.mark.parametrize("updates_per_step", [1 / 32, 3 / 16])
def test_it_updates_as_often_as_ours_would(updates_per_step):
    agent = trained("sb3-ddpg", 420, updates_per_step=updates_per_step)
    assert agent.model._n_updates == pytest.approx(320 * updates_per_step, abs=1)


def test_each_env_explores_at_its_own_scale():
    noise = make("sb3-ddpg", noise_scale=0.4, noise_spread=10).model.action_noise
    np.random.seed(0)  # noqa: NPY002 (the library's generator)
    spread = np.std([noise() for _ in range(2000)], axis=0)
    np.testing.assert_allclose(spread, np.geomspace(0.4, 0.04, ENVS)[:, None], rtol=0.1)


def test_divergence_is_named():
    with pytest.raises(RunError, match="diverged"):
        trained("sb3-ddpg", 400, learning_rate=1e30)


@pytest.mark.parametrize("name", BASELINES)
def test_stock_is_the_librarys_own_defaults(name):
    stock = preset("stock", AGENTS[name][0])
    setup = Setup(SPACE, SPACE, steps=10**6, **stock["run"])
    config = AGENTS[name][0](**stock["agent"])
    agent = agent_class(config)(config, setup)
    algorithm = getattr(sb3, name.removeprefix("sb3-").upper())
    model, plain = agent.model, algorithm("MlpPolicy", agent.env)

    spelt_otherwise = {"learning_rate", "action_noise", "policy", "policy_kwargs", "ent_coef"}
    for setting in {*inspect.signature(algorithm).parameters, "policy_delay"} - spelt_otherwise:
        value, default = getattr(model, setting, None), getattr(plain, setting, None)
        assert value == default or repr(value) == repr(default), setting  # schedules have no ==
    assert model.lr_schedule(1) == model.lr_schedule(0) == plain.learning_rate
    assert str(model.policy) == str(plain.policy)
    assert getattr(model, "log_ent_coef", None) == getattr(plain, "log_ent_coef", None)


def test_a_baseline_gives_an_ordinary_run(tmp_path):
    small = {"envs": 4, "warmup_steps": 40, "validation_episodes": 2, "evaluation_episodes": 2}
    run = train(
        tmp_path / "run",
        quiet=True,
        agent="sb3-ddpg",
        steps=200,
        validate_every=100,
        keep_policies=True,
        video=False,
        cores=1,
        **small,
    )
    assert [row["steps"] for row in read_metrics(run.folder)] == [100, 200]
    assert kept_policy(run.folder, 100).read_bytes() != kept_policy(run.folder, 200).read_bytes()
    assert evaluate(run.folder) == run.result

    before = torch.get_rng_state(), np.random.get_state()[1]  # noqa: NPY002
    assert load_policy(run.folder).torque([0, 0, 0], [0, 0, 0], [0.3, 0.2, 0.6]).shape == (3,)
    assert torch.equal(torch.get_rng_state(), before[0])
    np.testing.assert_array_equal(np.random.get_state()[1], before[1])  # noqa: NPY002


def test_a_budget_of_seconds_stops_a_run_and_validates_its_end(tmp_path):
    small = {"envs": 1, "validation_episodes": 1, "evaluation_episodes": 1, "validate_every": 10**6}
    run = train(tmp_path / "run", quiet=True, agent="sb3-dqn", env="CartPole-v1", seconds=0.001, **small)
    assert [row["steps"] for row in read_metrics(run.folder)] == [1]


def test_continuous_baselines_refuse_discrete_actions():
    env = gymnasium.make("CartPole-v1")
    with pytest.raises(InputError, match="try sb3-dqn"):
        agent_class(SB3DDPGConfig())(SB3DDPGConfig(), Setup(env.observation_space, env.action_space))
