"""`collect`, read back by Minari and replayed in Gymnasium."""

import shutil

import gymnasium
import minari
import numpy as np
import pytest
import trimesh
from gymnasium.utils.env_checker import data_equivalence
from run_helpers import PENDULUM, RUN, assert_refused, contents, reacharm, tiny_run

from reacharm.experiments import collect, load_policy

pytestmark = pytest.mark.usefixtures("one_core", "no_curves")
QUICK = {"steps": 4, "validation_episodes": 1, "evaluation_episodes": 1}


def assert_replays(dataset, env):
    for episode, notes in zip(
        dataset, dataset.storage.get_episode_metadata(dataset.episode_indices), strict=True
    ):
        observations, rows = [env.reset(seed=notes["seed"])[0]], []
        for action in episode.actions:
            observation, *row, _ = env.step(action)
            observations.append(observation)
            rows.append(row)
        batch = gymnasium.vector.utils.create_empty_array(env.observation_space, len(observations))
        seen = gymnasium.vector.utils.concatenate(env.observation_space, observations, batch)
        assert data_equivalence(seen, episode.observations, exact=True)
        np.testing.assert_array_equal(rows, np.c_[episode.rewards, episode.terminations, episode.truncations])
        assert episode.truncations[-1] or episode.terminations[-1]


def test_minari_loads_it_and_its_env_replays_it_without_the_run(run, tmp_path, monkeypatch):
    out, policy = tmp_path / "reach-v3", load_policy(run)
    assert reacharm("collect", run, "--episodes", 2, "--out", out) == (0, f"{out}\n", "")
    shutil.rmtree(run)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    dataset = minari.load_dataset("reach-v3")
    assert (dataset.total_episodes, dataset.total_steps, dataset.spec.version) == (2, 60, 3)
    assert_replays(dataset, dataset.recover_environment())
    np.testing.assert_allclose(dataset[1].actions, policy.act(dataset[1].observations[:-1]), atol=1e-6)
    assert not np.array_equal(dataset[0].observations[0], dataset[1].observations[0])


def test_a_policy_that_learned_in_the_tasks_frame_is_collected_in_the_envs_default(tmp_path):
    trimesh.creation.box((1, 2, 1)).export(mesh := tmp_path / "brick.stl")
    settings = {"task": "push", "episode_seconds": 0.5, "object": mesh}
    run = tiny_run(tmp_path / "run", RUN | QUICK | settings, hidden=[8])
    dataset = minari.MinariDataset(collect(run, episodes=1, out=tmp_path / "set") / "data")
    assert_replays(
        dataset, gymnasium.make("reacharm.envs:Push-v0", urdf=run, object=run, episode_seconds=0.5)
    )
    shutil.rmtree(run)
    mesh.unlink()
    assert_replays(dataset, dataset.recover_environment())


@pytest.mark.parametrize(
    "settings",
    [{"env": "CartPole-v1", "agent": "dqn"}, {"env": "reacharm.envs:ReachGoal-v0", "agent": "ddpg"}],
)
def test_other_envs_keep_their_own_spaces(settings, tmp_path):
    run = tiny_run(tmp_path / "run", PENDULUM | QUICK | settings)
    dataset = minari.MinariDataset(
        collect(run, episodes=1, out=tmp_path / "a b", env=settings["env"]) / "data"
    )
    assert dataset.spec.dataset_name == "a-b"
    assert_replays(dataset, dataset.recover_environment())


def test_an_own_reward_is_asked_for_and_recorded(tmp_path):
    (code := tmp_path / "mine.py").write_text("def far(outcome):\n    return outcome.distance\n")
    run, out = tiny_run(tmp_path / "run", **QUICK, reward=f"{code}:far"), tmp_path / "set"
    assert_refused(reacharm("collect", run, "--out", out), "--reward")
    dataset = minari.MinariDataset(collect(run, episodes=1, out=out, reward=f"{code}:far") / "data")
    assert (dataset[0].rewards > 0).all()
    assert_replays(dataset, dataset.recover_environment())


def test_mistakes_lose_nothing(run, tmp_path, monkeypatch):
    before, out = contents(tmp_path), tmp_path / "set"
    assert_refused(reacharm("collect", run, "--out", run), "already exists")
    assert_refused(reacharm("collect", run, "--out", run / "config.toml"), "already exists")
    assert_refused(reacharm("collect", run, "--out", run / "config.toml/set"), "Could not write", status=1)
    assert_refused(reacharm("collect", run), "--out DIR")
    assert_refused(reacharm("collect", run, "--out", out, "--episodes", 0), "episodes")
    monkeypatch.setattr("reacharm.experiments.collecting.find_spec", lambda _: None)
    assert_refused(reacharm("collect", run, "--out", out), "pip install")
    assert contents(tmp_path) == before and not out.exists()
