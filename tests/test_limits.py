"""`max_speed` and `max_acceleration` hold for every command, whatever the network says."""

from functools import cache

import numpy as np
import pytest
from run_helpers import assert_refused, reacharm, tiny_run

from reacharm.common.errors import InputError
from reacharm.envs.arguments import read_arguments
from reacharm.envs.batch import Batch
from reacharm.experiments import export, load_policy
from reacharm.experiments.policy import ArmPolicy

pytestmark = pytest.mark.usefixtures("no_curves", "one_core")

SPEED, ACCELERATION = [1.0, 0.5, 1.5], 5.0
LIMITS = {"rate": 30, "max_speed": SPEED, "max_acceleration": ACCELERATION}
TARGET = [0.3, 0.2, 0.6]


class Wild:
    """A network that holds huge actions for a while, and then others."""

    def __init__(self, size, calls_each):
        self.random, self.size, self.calls_each, self.calls = np.random.default_rng(0), size, calls_each, 0

    def reset(self):
        pass

    def act(self, observations):
        if self.calls % self.calls_each == 0:
            self.action = self.random.choice([-1e6, 1e6], (1, self.size))
        self.calls += 1
        return self.action


def differences(start, targets, period):
    """The largest speed and acceleration of each joint's target, from rest."""
    path = np.array([start, start, *targets])
    return [abs(np.diff(path, order, axis=0)).max(axis=0) / period**order for order in (1, 2)]


@cache
def limited_pick():
    return read_arguments(
        {"task": "pick", "max_speed": [0.5] * 7 + [0.02], "max_acceleration": [2] * 7 + [0.05]}
    )


@pytest.mark.parametrize("calls_each", [1, 7, 300])
@pytest.mark.parametrize("readings", ["true", "wild"])
def test_no_step_is_beyond_a_limit_and_targets_stop_before_the_joints_do(calls_each, readings):
    policy = ArmPolicy(read_arguments(LIMITS | {"guidance": "none"}).controller(), Wild(3, calls_each))
    arm, targets = policy.arm, [np.zeros(3)]
    for reading in [targets[0], *arm.random_poses(600)]:
        targets.append(policy.joint_targets(reading if readings == "wild" else targets[-1], None, TARGET))
    speed, acceleration = differences(targets[0], targets, 1 / 30)
    assert (speed <= np.array(SPEED) + 1e-9).all()
    np.testing.assert_allclose(acceleration, ACCELERATION)
    room = np.minimum(targets - arm.lower, arm.upper - targets).min(axis=0)
    assert (room >= -1e-12).all()
    if (calls_each, readings) == (300, "true"):
        np.testing.assert_allclose(speed, SPEED)
        np.testing.assert_allclose(room, 0, atol=1e-9)


@pytest.mark.parametrize("limit", [{"max_speed": 0.4}, {"max_acceleration": 0.5}])
def test_an_arm_that_starts_past_its_range_is_brought_back_within_either_limit(limit):
    policy = ArmPolicy(read_arguments(limit | {"guidance": "none"}).controller(), Wild(3, 1))
    start = np.array([policy.arm.upper[0] + 0.1, 0, 0])
    targets = [policy.joint_targets(start, None, TARGET) for _ in range(60)]
    speed, acceleration = differences(start, targets, 0.02)
    assert (speed if "max_speed" in limit else acceleration).max() == pytest.approx(*limit.values())
    assert (targets[-1] <= policy.arm.upper + 1e-12).all()


def test_the_tip_control_and_a_sliding_gripper_keep_the_limits_as_in_training():
    batch, network = Batch(limited_pick(), 1), Wild(5, 25)
    policy, targets = ArmPolicy(limited_pick().controller(), network), []
    batch.randoms[0] = np.random.default_rng(0)
    start = info = batch.reset([0])[1]
    for _ in range(100):
        targets.append(policy.joint_targets(info["q"][0], None, info["target"][0], info["objects"][0]))
        info = batch.step(network.action).info
        np.testing.assert_allclose(info["servo_target"][0], targets[-1], atol=1e-12)
    batch.close()
    for found, limit in zip(
        differences(start["q"][0], targets, 0.1), (policy.max_speed, policy.max_acceleration), strict=True
    ):
        assert (found / limit)[:-1].max() == pytest.approx(1) == (found / limit)[-1]
    gripper, openings = policy.arm.description.gripper, np.array(targets)[:, -1]
    assert [openings.min(), openings.max()] == pytest.approx([gripper.closed, gripper.open])


def test_scales_and_time_limits_follow():
    config = (definition := read_arguments(LIMITS)).config
    assert config.control == "position" and config.scales.speed <= tuple(SPEED)
    assert max(config.scales.acceleration) <= ACCELERATION
    longest_move = (0.9 * (definition.arm.upper - definition.arm.lower) / SPEED).max()
    assert 0.8 * longest_move < config.episode_seconds - 1.5 < longest_move + 0.5
    pick = limited_pick()
    assert pick.config.episode_seconds > 2 * pick.task.seconds and pick.config.scales.tabletop.speed < 0.2


@pytest.mark.parametrize("definition", [limited_pick, lambda: read_arguments(LIMITS | {"rate": 10})])
def test_speeds_from_positions_are_near_the_true_ones(definition):
    batch, seen = Batch(definition(), 1), []
    controller = definition().controller()
    policy, observe = ArmPolicy(controller, Wild(controller.control.action_size, 1)), controller.observe
    controller.observe = lambda now, *rest: seen.append(now.qd[0, 0]) or observe(now, *rest)
    batch.randoms[0] = np.random.default_rng(0)
    batch.reset([0])
    for _ in range(6):
        info = batch.step(np.eye(1, controller.control.action_size) * 0.3 + 0.2).info
        objects = info["objects"][0] if "objects" in info else None
        policy.joint_targets(info["q"][0], None, info["target"][0], objects)
    batch.close()
    assert seen[0] == 0 and seen[-1] == pytest.approx(info["qd"][0, 0], rel=0.2)


def test_the_exported_file_has_the_limiter(tmp_path):
    import onnxruntime

    run = tiny_run(tmp_path / "run", **LIMITS | {"max_acceleration": 0.05})
    policy, path = load_policy(run), export(run, tmp_path / "policy.onnx", force=True)
    session, q, qd, targets = onnxruntime.InferenceSession(path), np.zeros((1, 3)), np.zeros((1, 3)), []
    memory = np.zeros((1, 6))
    for _ in range(5):
        expected = policy.joint_targets(q[0], qd[0], TARGET)
        inputs = {"q": q, "qd": qd, "joint_goal": policy.joint_goal[None], "memory": memory}
        command, memory = session.run(["joint_targets", "next_memory"], inputs)
        np.testing.assert_allclose(command[0], expected, atol=1e-7)
        targets.append(command[0])
    assert differences(q[0], targets, 1 / 30)[1].max() == pytest.approx(0.05)


def test_a_nan_from_the_network_or_a_torque_without_speeds_is_refused(shared_run):
    policy = ArmPolicy(read_arguments(LIMITS).controller(), network := Wild(3, 100))
    network.action = np.full((1, 3), np.nan)
    with pytest.raises(InputError, match="action holds a NaN"):
        policy.joint_targets([0, 0, 0], None, TARGET)
    with pytest.raises(InputError, match="Torques need measured speeds"):
        load_policy(shared_run).torque([0, 0, 0], None, TARGET)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--max-speed 1 --control torque", "control torque gives torques"),
        ("--max-acceleration 1 --control computed-torque", "Use control position"),
        ("--max-speed 1 2", "max_speed takes one value, or one for each of"),
        ("--max-speed 0", "max_speed"),
        ("--max-acceleration nan", "max_acceleration"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(flags, cause, tmp_path):
    outcome = reacharm("train", *flags.split(), "--out", tmp_path / "run")
    assert_refused(outcome, cause)
    assert not (tmp_path / "run").exists()
