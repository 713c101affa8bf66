"""`evaluate` and `record` on a user's own policy, against that policy played in `gymnasium.make`."""

import csv

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from reacharm.common.errors import InputError
from reacharm.envs.wrappers import TorqueLevels
from reacharm.experiments import evaluate, load_policy, record
from reacharm.experiments.problems.problem import EVALUATION_SEED

pytestmark = pytest.mark.usefixtures("one_core")
SHORT = {"episode_seconds": 0.5}
SMALL = {"seed": 0, "device": "cpu"}


def make(name="Reach", **settings):
    return gymnasium.make(f"reacharm.envs:{name}-v0", **SHORT | settings)


def median_error(env, act, episodes=3):
    errors = []
    for episode in range(episodes):
        (observation, _), truncated = env.reset(seed=EVALUATION_SEED + episode), False
        while not truncated:
            observation, _, _, truncated, info = env.step(act(observation))
        errors.append(info["distance"])
    return np.median(errors)


def test_a_function_gets_the_episodes_and_figures_of_a_run(shared_run):
    ours = evaluate(shared_run)
    theirs = evaluate(load_policy(shared_run).act, urdf=shared_run, episode_seconds=0.6, episodes=3)
    assert theirs == ours | {"agent": "custom:act"}


@pytest.mark.parametrize(
    ("algorithm", "wrap"),
    [
        (sb3.PPO, lambda env: env),
        (sb3.PPO, lambda env: TorqueLevels(env, 7)),
        (sb3.DQN, lambda env: TorqueLevels(env, 5, flat=True)),
    ],
)
def test_a_model_scores_as_it_does_in_its_own_env(algorithm, wrap):
    model = algorithm("MlpPolicy", env := wrap(make()), **SMALL)
    expected = median_error(env, lambda observation: model.predict(observation, deterministic=True)[0])
    assert evaluate(model, episodes=3, **SHORT)["median_error_m"] == pytest.approx(expected, rel=1e-4)


def test_a_models_normalised_observations_are_kept():
    envs = VecNormalize(DummyVecEnv([make]))
    envs.obs_rms.mean += 0.5
    model = sb3.SAC("MlpPolicy", envs, buffer_size=10, **SMALL)
    expected = median_error(
        make(), lambda seen: model.predict(envs.normalize_obs(seen), deterministic=True)[0]
    )
    assert evaluate(model, episodes=3, **SHORT)["median_error_m"] == pytest.approx(expected, rel=1e-4)


def test_a_goal_envs_model_and_function_get_its_dictionaries():
    model = sb3.SAC("MultiInputPolicy", env := make("ReachGoal"), buffer_size=10, **SMALL)

    def act(observations):
        return model.predict(observations, deterministic=True)[0]

    for result in (
        evaluate(model, episodes=3, **SHORT),
        evaluate(act, env="ReachGoal-v0", episodes=3, **SHORT),
    ):
        assert result["median_error_m"] == pytest.approx(median_error(env, act), rel=1e-4)
        assert result["guidance"] == "none"


def test_trajectories_hold_the_actions_rewards_and_servo_targets_of_the_env(tmp_path, monkeypatch):
    for name in ("plot_misses", "plot_rollout"):
        monkeypatch.setattr(f"reacharm.experiments.evaluation.figures.{name}", lambda *_: None)

    def sway(observations):
        return np.sin(5 * observations[..., :3])

    evaluate(sway, control="position", episodes=1, csv=True, out=tmp_path, **SHORT)
    with (tmp_path / "trajectories.csv").open(newline="") as file:
        _, *rows = csv.DictReader(file)
    env = make(control="position")
    observation, names = env.reset(seed=EVALUATION_SEED)[0], env.unwrapped.arm.joint_names
    assert len(rows) == 25
    for row in rows:
        observation, reward, _, _, info = env.step(action := sway(observation))
        columns = ["action_0", "action_1", "action_2", "reward", *(f"servo_target_{name}" for name in names)]
        np.testing.assert_allclose(
            [float(row[name]) for name in columns], [*action, reward, *info["servo_target"]]
        )


def test_record_films_a_torch_module_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = torch.nn.Linear(make().observation_space.shape[0], 3)
    video = record(network, episodes=1, width=64, height=64, slow_motion=0.2, **SHORT)
    assert video.resolve() == tmp_path / "recording.mp4" and video.stat().st_size > 1000


@pytest.mark.parametrize(
    ("policy", "settings", "words"),
    [
        (lambda _: np.zeros(3), {}, r"a row for each of its 2 observations, must have shape \(2, 3\)"),
        (lambda _: np.full((2, 3), np.nan), {}, "policy's batch of actions.* NaN"),
        (lambda _: None, {}, "policy's batch of actions"),
        (42, {}, "a function of observations.* but got a int"),
        (sb3.PPO, {}, "but got the class PPO"),
        (np.tanh, {"env": "Pendulum-v1"}, "Unknown env id 'Pendulum-v1'"),
        (np.tanh, {"task": "psuh"}, "did you mean 'push'"),
    ],
)
def test_a_wrong_policy_gets_a_sentence(policy, settings, words, tmp_path):
    with pytest.raises(InputError, match=words):
        evaluate(policy, episodes=2, out=tmp_path / "out", **settings)
    assert not list(tmp_path.iterdir())


def test_a_model_of_another_env_is_refused():
    model = sb3.PPO("MlpPolicy", make(), **SMALL)
    with pytest.raises(InputError, match=r"The model observes shape \(\d+,\), and this env gives"):
        evaluate(model, guidance="none")
    model.action_space = gymnasium.spaces.Discrete(10)
    with pytest.raises(InputError, match=r"The model acts in Discrete\(10\)"):
        evaluate(model)
