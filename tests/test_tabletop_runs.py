"""Runs on push, pick and stack: training, resuming, `load_policy`, `export` and the user's own object."""

import json
import shutil
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from run_helpers import NETWORK, TINY, learned, tiny_run
from tabletop_helpers import TASKS, fitted, make, panda

from reacharm.common.errors import InputError
from reacharm.experiments import evaluate, export, load_policy, resume
from reacharm.experiments.runs.folder import open_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import make_plan
from reacharm.robot.loading import save_arm

pytestmark = pytest.mark.usefixtures("no_curves", "one_core")


@pytest.fixture(scope="module")
def settings_for(tmp_path_factory):
    @cache
    def settings(task):
        save_arm(panda(task).arm, folder := tmp_path_factory.mktemp("arm"))
        short = {"steps": 60, "validate_every": 60, "episode_seconds": 1.0}
        return TINY | fitted(task) | short | {"task": task, "urdf": str(folder)}

    return settings


@pytest.fixture(scope="module")
def run_of(settings_for, tmp_path_factory):
    return cache(lambda task: tiny_run(tmp_path_factory.mktemp(task) / "run", settings_for(task)))


def episode(policy, task, kind=""):
    """The observations and infos of a few steps in the env with its defaults."""
    with make(task, kind) as env:
        steps = [env.reset(seed=1)]
        for _ in range(8):
            seen = steps[-1][0]
            batch = {key: rows[None] for key, rows in seen.items()} if kind else seen[None]
            observation, *_, info = env.step(policy.act(batch)[0])
            steps.append((observation, info))
    return [info for _, info in steps]


@pytest.mark.parametrize("task", TASKS)
def test_joint_targets_are_those_of_the_env(run_of, task):
    policy = load_policy(run_of(task))
    infos = episode(policy, task)
    for info, following in pairwise(infos):
        target = None if task == "stack" else info["target"]
        command = policy.joint_targets(info["q"], info["qd"], target, objects=info["objects"])
        np.testing.assert_allclose(command, following["servo_target"], atol=1e-5)


def test_joint_targets_refuses_what_it_cannot_work_with(run_of):
    policy = load_policy(run_of("pick"))
    good = {name: episode(policy, "pick")[0][name] for name in ("q", "qd", "target", "objects")}
    policy.joint_targets(**good)
    for wrong, words in [
        ({"objects": good["objects"] * ([1000] * 3 + [1] * 4)}, "millimetres"),
        ({"objects": good["objects"] - (2, 0, 0, 0, 0, 0, 0)}, "off the table"),
        ({"objects": good["objects"] * np.nan}, "NaN"),
        ({"objects": None}, "needs objects"),
        ({"target": 1000 * good["target"]}, "millimetres"),
        ({"q": [0, 0, 0, -0.1, 0, 3, 0, 0.04]}, "far from"),
        ({"q": [0, 0, 0, -3.05, 0, 0.3, 0, 0.04]}, "touches"),
    ]:
        with pytest.raises(InputError, match=words):
            policy.joint_targets(**good | wrong)


@pytest.mark.parametrize("task", TASKS)
def test_the_exported_file_asks_for_what_the_policy_does(run_of, task, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(export(run_of(task), tmp_path / "p.onnx", force=True))
    facts = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
    policy, size = load_policy(run_of(task)), len(facts["tip_control"]["parts"])
    assert facts["tabletop"]["side"] == 0.3 and facts["objects"][0]["size"] == [0.04] * 3
    with make(task) as env:
        observation, info = env.reset(seed=2)
        for _ in range(4):
            now, control = env.unwrapped.batch.plant.sensed, env.unwrapped.batch.controller.control
            known = now._asdict() | {
                "target": info["target"][None],
                "tip_rotation": policy.arm.tip_rotation(now.q),
            }
            (command,) = session.run(None, {name: known[name] for name in facts["inputs"]})
            action = policy.act(observation[None])
            assert command.shape == (1, size)
            np.testing.assert_allclose(command, control.request(action, now, None)[0], atol=1e-5)
            observation, *_, info = env.step(action[0])


def test_a_randomised_run_resumes_exactly(settings_for, tmp_path):
    settings = settings_for("pick") | {"randomize": True, "final_learning_rate": 1.0}
    whole, half = tiny_run(tmp_path / "whole", settings, steps=120), tiny_run(tmp_path / "half", settings)
    np.testing.assert_equal(learned(resume(half, 120, quiet=True).folder), learned(whole))


def test_dqn_learns_from_the_nearest_choice_to_a_relabelled_action(settings_for, tmp_path, monkeypatch):
    choices = []
    monkeypatch.setattr(
        "reacharm.agents.dqn.DQN.update", lambda _, batch: choices.append(batch.action.numpy())
    )
    tiny_run(tmp_path / "run", settings_for("push"), agent="dqn", hindsight=1.0, levels=5)
    assert set(np.concatenate(choices).flat) == {0, 1, 2, 3, 4}


def test_a_run_keeps_its_mesh(settings_for, tmp_path):
    import trimesh

    (inputs := tmp_path / "inputs").mkdir()
    trimesh.creation.box((30, 20, 20)).export(inputs / "brick.stl")
    (inputs / "mine.toml").write_text('[task]\nobject = "brick.stl"\n')
    settings = {name: value for name, value in settings_for("pick").items() if name not in NETWORK}
    made = tiny_run(
        tmp_path / "run", settings, config=inputs / "mine.toml", agent="classical", episode_seconds=3.0
    )
    shutil.rmtree(inputs)
    moved = made.rename(tmp_path / "moved")
    assert evaluate(moved, episodes=2)["success_rate"] == 1
    for plan in (open_run(moved, OwnCode()), make_plan({}, moved / "config.toml")):
        (brick,) = plan.definition.controller().task.scene.objects
        assert brick.size == pytest.approx((0.04, 0.08 / 3, 0.08 / 3))
        assert all(shape.mesh.is_relative_to(moved.resolve()) for shape in brick.shapes)


def test_a_runs_arm_serves_only_tasks_that_use_its_gripper_in_that_way(run_of, shared_run):
    assert make_plan({"urdf": run_of("pick"), "task": "stack", **fitted("stack")}).arm.grasps
    for run, task in [(run_of("pick"), "push"), (run_of("push"), "reach"), (shared_run, "push")]:
        with pytest.raises(InputError, match="Give its URDF"):
            make_plan({"urdf": run, "task": task})


@pytest.mark.parametrize("task", ["push", "stack"])
def test_act_takes_a_goal_envs_observations(run_of, task):
    policy = load_policy(run_of(task))
    for plain, of_goal_env in zip(episode(policy, task), episode(policy, task, "Goal"), strict=True):
        np.testing.assert_allclose(of_goal_env["q"], plain["q"], atol=1e-3)
