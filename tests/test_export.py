"""An exported file, used as the example uses it, gives what `load_policy` gives."""

import json
import re
import shutil
import subprocess
import sys

import mujoco
import numpy as np
import onnxruntime
import pytest
from exported import Robot, free_moves, largest_difference
from run_helpers import ARM, PATIENCE, PENDULUM, ROOT, RUN, TINY, assert_refused, contents, reacharm, tiny_run
from urdf_samples import LIMIT, frame, inertial, limb, link, robot

from reacharm.agents.ddpg import DDPG
from reacharm.common.errors import InputError
from reacharm.experiments import export, load_policy, train
from reacharm.experiments.exporting.tracing import Traced
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm

pytestmark = pytest.mark.usefixtures("no_curves")

BRIEF = {"steps": 60, "validate_every": 60, "validation_episodes": 1, "evaluation_episodes": 1}
SMALL = TINY | BRIEF | {"hidden": [16, 12]}
NO_NETWORK = RUN | ARM | BRIEF
PPO = NO_NETWORK | {"agent": "sb3-ppo", "hidden": [16, 12], "rollout_steps": 32, "batch_size": 16}


@pytest.fixture
def six_joints(tmp_path):
    """The first is continuous, and the last two are light beside their damping."""
    lossy = LIMIT + '<dynamics damping="0.5" friction="0.2"/>'
    light = inertial(0.05, (0.001, 0.001, 0.001))
    text = robot(
        link("base"),
        limb("base", "a", axis="0 0 1", kind="continuous"),
        limb("a", "b", "c", inside=lossy),
        limb("c", "d", axis="0 0 1"),
        limb("d", "e", body=light, inside=lossy),
        limb("e", "f", axis="1 0 0", body=light, inside=lossy),
        frame("tool", "f", "0 0 0.1"),
    )
    (path := tmp_path / "six.urdf").write_text(text)
    return path


def exported(run, **own):
    return Robot(export(run, run.parent / "policy.onnx", force=True, **own), run / "robot.urdf")


def assert_only_finite_rows_give_commands(session):
    for spoiled in session.get_inputs():
        batch = {port.name: np.full((4, *port.shape[1:]), 0.1) for port in session.get_inputs()}
        batch[spoiled.name].reshape(4, -1)[1:, -1] = np.nan, np.inf, -np.inf
        for output in session.run(None, batch):
            assert np.isfinite(output[0]).all() and np.isnan(output[1:]).all(), spoiled.name


def difference(run, **own):
    policy, file = load_policy(run, **own), exported(run, **own)
    moves = free_moves(policy.arm, 2, file.facts.get("obstacles", ()))
    return largest_difference(file, policy, moves, steps=25)


@pytest.mark.parametrize(
    ("task", "inputs", "outputs"),
    [
        ({}, "q qd joint_goal", "torque"),
        ({"control": "computed-torque"}, "q qd joint_goal", "acceleration"),
        ({"control": "position"}, "q qd joint_goal memory", "joint_targets next_memory"),
        ({"guidance": "none"}, "q qd tip tip_velocity target link_pose", "torque"),
        ({"history": True}, "q qd joint_goal memory", "torque next_memory"),
        (
            {"control": "position", "guidance": "none", "history": True},
            "q qd tip tip_velocity target link_pose memory",
            "joint_targets next_memory",
        ),
        ({"goal": "moving"}, "q qd joint_goal joint_goal_speed", "torque"),
        ({"obstacles": "posts"}, "q qd joint_goal", "torque"),
    ],
    ids=str,
)
def test_each_task_matches_load_policy_and_asks_only_for_what_it_reads(task, inputs, outputs, tmp_path):
    run = tiny_run(tmp_path / "run", SMALL, **task)
    assert difference(run) < 1e-5
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert [port.name for port in session.get_inputs()] == inputs.split()
    assert [port.name for port in session.get_outputs()] == outputs.split()

    # A batch gives what its rows give alone.
    random = np.random.default_rng(0)
    batch = {port.name: random.normal(size=(5, *port.shape[1:])) for port in session.get_inputs()}
    last = {name: rows[-1:] for name, rows in batch.items()}
    for together, alone in zip(session.run(None, batch), session.run(None, last), strict=True):
        np.testing.assert_allclose(together[-1:], alone, atol=1e-4)
    assert_only_finite_rows_give_commands(session)


@pytest.mark.parametrize("task", [{"goal": "pose"}, {"control": "position"}], ids=str)
def test_a_continuous_joint_goes_the_short_way_from_any_turn(task, six_joints, tmp_path):
    run = tiny_run(tmp_path / "run", SMALL, urdf=six_joints, **task)
    policy, arm = load_policy(run), exported(run)
    moves = free_moves(policy.arm, 2)
    moves[:, 0, 0] += [4 * np.pi, -20]
    assert largest_difference(arm, policy, moves, steps=25) < 1e-5
    assert (arm.facts["joint_types"][:2], arm.facts["lower"][:2]) == (["continuous", "revolute"], [None, -2])

    memory, commands = arm.memory, []
    for turns in (0, 3):
        arm.memory = memory
        commands.append(arm.command(None, arm.data.qpos + 0.1 + 2 * np.pi * turns * policy.arm.continuous))
    np.testing.assert_allclose(*commands, atol=1e-4)


def test_the_docs_recipe_for_computed_torque_is_the_arms_own(six_joints):
    recipe, names = (
        re.search(r"def torque_for.*?(?=```)", (ROOT / "docs/export.md").read_text("utf-8"), re.S),
        {"np": np},
    )
    exec(recipe[0], names)
    arm, random = load_arm(ArmConfig(urdf=str(six_joints))), np.random.default_rng(0)
    limits = arm.speed, arm.damping, arm.friction, arm.effort
    for scale in (1e-4, 0.5, 10):  # within friction's rounded corner, in between, and past the limits
        q, qd, acceleration = random.normal(size=(3, 6)) * [[1], [scale], [20 * scale]]
        bias = arm.gravity_torque(q) + arm.velocity_torque(q, qd)
        torque = names["torque_for"](acceleration, qd, arm.mass_matrix(q), bias, 0.02, *limits)
        expected = arm.computed_torque(q[None], qd[None], acceleration[None], 0.02)[0]
        np.testing.assert_allclose(torque, expected, atol=1e-6)


def test_in_the_example_a_light_joint_with_friction_gets_the_acceleration_asked_for(six_joints, tmp_path):
    arm = exported(tiny_run(tmp_path / "run", SMALL, urdf=six_joints))
    for _ in range(10):
        mujoco.mj_forward(arm.model, arm.data)
        arm.hold(arm.torque_for(np.array([0, 0, 0, 0, 0, 2.0])))
    assert arm.data.qvel[5] == pytest.approx(10 * 0.02 * 2.0, rel=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        SMALL | {"agent": "td3"},
        SMALL | {"agent": "dqn", "head": "flat", "levels": 3, "dueling": False},
        SMALL | {"agent": "dqn", "dueling": True},
        *(SMALL | {"agent": f"sb3-{name}"} for name in ("ddpg", "td3", "sac", "dqn")),
        PPO | {"activation": "tanh"},
    ],
    ids=lambda settings: settings["agent"],
)
def test_each_agent_matches_load_policy(settings, tmp_path):
    assert difference(tiny_run(tmp_path / "run", settings)) < 1e-5
    assert_only_finite_rows_give_commands(onnxruntime.InferenceSession(tmp_path / "policy.onnx"))


def test_the_example_reaches_and_holds_with_no_reacharm(tmp_path):
    budget = {"steps": 24_000, "validate_every": 24_000, "validation_episodes": 1, "evaluation_episodes": 1}
    run = train(
        tmp_path / "run", control="computed-torque", quiet=True, video=False, cores=1, **budget
    ).folder
    assert difference(run) < 1e-5  # a trained policy has far higher gains than a tiny run's

    example = shutil.copy(ROOT / "examples/drive_in_mujoco.py", tmp_path)
    arguments = ["policy.onnx", "run/robot.urdf", "0.3", "0.2", "0.6", "-0.4", "0.1", "0.5"]
    command = [sys.executable, "-X", "importtime", example, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE, check=True)
    misses = [float(miss) for miss in re.findall(r"within (\S+) mm", done.stdout)]
    assert len(misses) == 2 and max(misses) < 10, done.stdout
    assert not re.search(r"\|\s+(reacharm|torch|pybullet)\b", done.stderr)


def test_the_command_writes_a_file_that_describes_itself_and_leaves_the_run_alone(run, tmp_path):
    before, path = contents(run), tmp_path / "new/arm.onnx"
    assert reacharm("export", run, "--out", path, "--force") == (0, f"{path}\n", "")
    assert contents(run) == before
    metadata = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    expected = {
        "joint_names": ["waist", "shoulder", "elbow"],
        "lower": [-3, -1.6, -2.4],
        "upper": [3, 1.6, 2.4],
        "effort": [10, 20, 8],
        "speed": [6, 6, 6],
        "period": 0.02,
        "control": "torque",
        "guidance": "ik",
        "base_link": "base",
    }
    assert {name: json.loads(metadata[name]) for name in expected} == expected
    assert "N·m" in json.loads(metadata["units"])


@pytest.mark.usefixtures("one_core")
def test_a_policy_that_mostly_fails_needs_force_and_the_file_gives_its_success(run, tmp_path):
    def success_in_file(*options):
        assert reacharm("export", run, "--out", path, *options).status == 0
        return onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map["success_rate"]

    path, result = tmp_path / "policy.onnx", run / "result.json"
    result.write_text('{"success_rate": 0.49}')
    assert_refused(reacharm("export", run, "--out", path), "49.0%", "--force")
    assert not path.exists() and success_in_file("--force") == "0.49"
    result.write_text('{"success_rate": 0.5}')
    assert success_in_file() == "0.5"
    result.unlink()  # as in a run that was stopped
    assert_refused(reacharm("export", run, "--out", path), "only 0.0%")


def test_the_file_names_the_scene_and_ranges_that_it_learned_on(tmp_path):
    ball = {"center": [0.5, 0, 0.5], "sphere": 0.1}
    facts = exported(tiny_run(tmp_path / "run", SMALL, obstacles=[ball], vary={"delay": [0, 1]})).facts
    assert (facts["obstacles"], facts["vary"]) == ([ball], {"delay": [0, 1]})
    assert "route" in facts["inputs"]["joint_goal"] and "servo_stiffness" not in facts


def test_mistakes_get_one_line_and_leave_an_earlier_file(run, tmp_path, monkeypatch):
    before, path = contents(run), tmp_path / "policy.onnx"
    path.write_text("earlier")
    assert_refused(reacharm("export", run), "--out")
    assert_refused(reacharm("export", run, "--out", run / "policy.safetensors"), "must end in .onnx")
    assert_refused(reacharm("export", tmp_path / "absent", "--out", path), "no such folder")
    inside_a_file = reacharm("export", run, "--force", "--out", path / "inside.onnx")
    assert_refused(inside_a_file, "Could not write", status=1)
    for name in ("classical", "q-learning"):
        other = tiny_run(tmp_path / name, NO_NETWORK, agent=name)
        assert_refused(reacharm("export", other, "--out", path), f"Cannot export {name}", "load_policy")
    pendulum = tiny_run(tmp_path / "pendulum", PENDULUM | BRIEF)
    assert_refused(reacharm("export", pendulum, "--out", path), "an arm's task", "Pendulum-v1")
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert_refused(reacharm("export", run, "--out", path), "pip install onnx")
    assert (path.read_text(), contents(run)) == ("earlier", before)


class OtherLoss(DDPG):
    def actor_loss(self, batch):
        return 2 * super().actor_loss(batch)


class OtherAct(DDPG):
    def act(self, observations):
        return super().act(observations).clip(-0.999, 0.999)


class OtherInputs(DDPG):
    def inputs(self, observations):
        return 2 * super().inputs(observations)


def test_your_own_agent_is_exported_only_if_it_acts_as_ours_does(tmp_path):
    assert difference(tiny_run(tmp_path / "loss", SMALL, agent=OtherLoss), agent=OtherLoss) < 1e-5
    for agent, words in ((OtherAct, "keep their act"), (OtherInputs, "does not act as its network")):
        with pytest.raises(InputError, match=words):
            exported(tiny_run(tmp_path / agent.__name__, SMALL, agent=agent), agent=agent)


@pytest.mark.parametrize("call", [np.asarray, bool, len, np.cumsum, np.arccos, lambda value: value[:, [0]]])
def test_a_call_that_cannot_be_traced_fails_and_bakes_in_no_sample(call):
    with pytest.raises(TypeError):
        call(Traced(np.ones((2, 2))))
