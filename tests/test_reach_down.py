"""`--goal down`, against Pinocchio's kinematics."""

import json

import numpy as np
import pinocchio as pin
import pytest
from physics_reference import Reference
from run_helpers import ROOT, assert_refused, reacharm, tiny_run

from reacharm.common.errors import InputError
from reacharm.envs.single import ArmEnv
from reacharm.experiments import load_policy

pytestmark = pytest.mark.usefixtures("no_curves", "one_core")


HOBBY_ARM = str(ROOT / "examples/hobby_arm.urdf")


def tool_pose(arm, q):
    reference = Reference(arm)
    pin.framesForwardKinematics(reference.model, data := reference.model.createData(), np.array(q))
    return data.oMf[reference.tip_frame]


def test_five_joints_arrive_pointing_down_and_success_needs_that(tmp_path):
    settings = {"urdf": HOBBY_ARM, "goal": "down", "agent": "classical", "control": "position", "cores": 1}
    run = tiny_run(tmp_path / "run", settings, video=False, validation_episodes=1, evaluation_episodes=8)
    result, policy = json.loads((run / "result.json").read_text()), load_policy(run)
    assert result["p95_error_m"] < 1e-4 and result["median_angle_deg"] < 1 and result["goal"] == "down"
    assert result["success_rate"] == 1 - result["contact_rate"] > 0.8

    for target in ([0.2, 0.1, 0.05], [0.201, 0.1, 0.05], [0.1, -0.2, 0.1]):
        policy.joint_targets(np.zeros(5), None, target)
        goal = policy._task.guide.route[0, -1]
        pose = tool_pose(policy.arm, goal)
        np.testing.assert_allclose([*pose.translation, *pose.rotation[:, 2]], [*target, 0, 0, -1], atol=1e-3)
        assert goal[1:4].sum() % (2 * np.pi) == pytest.approx(np.pi, abs=1e-2)
    with pytest.raises(InputError, match="not in that orientation"):
        policy.plan(np.zeros(5), [0.1, 0, 0.45])

    env = ArmEnv(arm=policy.arm, goal="down", target=target)
    tilted = policy.arm.inverse_kinematics([*target, 0.0894, -0.1789, -0.9798], goal)[0][0]
    _, info = env.reset(options={"q": tilted})
    assert info["distance"] < 1e-3 and info["angle"] == pytest.approx(np.arcsin(0.2), abs=1e-2)
    assert not info["is_success"] and env.reset(options={"q": goal})[1]["is_success"]


def test_an_arm_that_cannot_point_down_is_refused(tmp_path):
    assert_refused(reacharm("train", "--goal", "down", "--out", tmp_path / "run"), "down almost nowhere")
    assert not (tmp_path / "run").exists()
