"""Pose goals, moving goals and obstacles; and each option of the task through every interface."""

import itertools

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose, assert_equal
from physics_reference import Reference
from pytest import approx
from run_helpers import assert_refused, interrupted_run, learned, reacharm, tiny_run

from reacharm.common.errors import InputError
from reacharm.envs.obstacles import SCENES, Obstacle
from reacharm.envs.single import ArmEnv
from reacharm.envs.trajectories import Trajectories
from reacharm.envs.vector import ArmVectorEnv
from reacharm.experiments import load_policy, resume, train
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm
from reacharm.robot.simulator import Simulator

OPTIONS = {
    "position": {"control": "position", "history": True},
    "randomize": {"randomize": True, "vary": {"noise": 0}},
    "pose": {"goal": "pose", "urdf": "kuka"},
    "moving": {"goal": "moving"},
    "obstacles": {"obstacles": "posts"},
}
CLASSICAL = {
    "agent": "classical",
    "cores": 1,
    "video": False,
    "validation_episodes": 1,
    "evaluation_episodes": 12,
}


def tip_pose(reference, q):
    reference.tip(q)
    return reference.data.oMf[reference.tip_frame].copy()


def test_inverse_kinematics_meets_a_pose_and_the_env_measures_its_angle():
    env = ArmEnv(urdf="xarm6", goal="pose")
    reference = Reference(env.arm)
    for seed in range(8):
        info = env.reset(seed=seed)[1]
        wanted, start = pin.XYZQUATToSE3(info["target"]), tip_pose(reference, info["q"])
        assert info["angle"] == approx(np.linalg.norm(pin.log3(start.rotation.T @ wanted.rotation)))
        assert_allclose(
            tip_pose(reference, env.task.guide.route[0, -1]).homogeneous, wanted.homogeneous, atol=1e-3
        )


def test_the_right_point_in_the_wrong_orientation_is_no_success():
    env, q = ArmEnv(urdf="kuka", goal="pose"), np.array([0.2, 0.6, 0.1, -1.0, 0.3, 0.7, 0.0])
    target = pin.SE3ToXYZQUAT(tip_pose(Reference(env.arm), q))
    for degrees, is_success in ((4, True), (6, False)):
        turned = q + np.radians(degrees) * np.eye(7)[6]
        info = env.reset(options={"q": turned, "target": target * [1, 1, 1, -1, -1, -1, -1]})[1]
        assert (info["distance"], np.degrees(info["angle"])) == approx((0, degrees), abs=1e-4)
        assert info["is_success"] == is_success
    envs = ArmVectorEnv(2, arm=env.arm, goal="pose", terminate_on_success=False)
    infos = [envs.reset(options={"q": q + np.radians([[4], [6]]) * np.eye(7)[6], "target": target})[1]]
    infos += [envs.step(np.zeros((2, 7)))[4] for _ in range(30)]
    assert Trajectories.of(infos, envs.config).success(0.01).tolist() == [True, False]


def test_a_moving_target_is_smooth_and_peaks_just_under_its_speed():
    env = ArmEnv(goal="moving", terminate_on_success=False)
    for seed in range(6):
        targets = [
            env.reset(seed=seed)[1]["target"],
            *(env.step(np.zeros(3))[4]["target"] for _ in range(150)),
        ]
        velocity = np.diff(targets, axis=0) / 0.02
        assert 0.23 < np.linalg.norm(velocity, axis=1).max() <= 0.25
        assert np.linalg.norm(np.diff(velocity, axis=0), axis=1).max() / 0.02 < 2.0


def test_the_tracking_error_leaves_out_the_first_second():
    tip, zeros = np.zeros((1, 151, 3)), np.zeros((1, 151, 3))
    tip[0, :50, 0], tip[0, 50:, 0], tip[0, 150, 1] = 1.0, 0.003, 0.1
    played = Trajectories(
        0.02, zeros, tip, zeros, zeros, zeros, zeros[..., 0] > 0, np.linalg.norm(tip, axis=2)
    )
    assert played.tracking_error() == approx([np.sqrt(0.003**2 + 0.1**2 / 101)])


def test_a_path_that_leaves_the_workspace_is_refused_with_its_time():
    path = np.linspace([0.6, 0, 0.4], [0.9, 0, 0.4], 101)  # 0.76 m, the reach plus the tolerance, at 1.07 s
    with pytest.raises(InputError, match=r"At 1\.08 s of the path.*out of the arm's reach"):
        ArmEnv(goal="moving").reset(options={"path": path})


@pytest.mark.parametrize(
    ("obstacle", "touches"),
    [
        ({"sphere": 0.1, "center": [0.2, 0, 0.8]}, False),
        ({"sphere": 0.19, "center": [0.2, 0, 0.8]}, True),
        ({"box": [0.02, 0.6, 0.02], "center": [0.2, 0, 0.9]}, False),
        ({"box": [0.02, 0.6, 0.02], "center": [0.2, 0, 0.9], "yaw": 90}, True),
    ],
)
def test_an_obstacle_is_where_its_config_puts_it(obstacle, touches):
    simulator = Simulator(load_arm(ArmConfig()), obstacles=[Obstacle.parse(obstacle).shape])
    assert simulator.step(*np.zeros((3, 1, 3)))[2].item() == touches


def gap_to_scene(points):
    gaps = []
    for obstacle in SCENES["posts"]:
        outside = (abs(points - obstacle["center"]) - np.divide(obstacle.get("box", 0), 2)).clip(0)
        gaps.append(np.linalg.norm(outside, axis=-1) - obstacle.get("sphere", 0))
    return np.min(gaps)


def test_routes_go_round_what_the_straight_move_would_go_through():
    env, blocked = ArmEnv(obstacles="posts"), 0

    def bones(*corners):
        """Points along the upper arm and forearm, all the way along a route."""
        poses = np.concatenate([np.linspace(a, b, 60) for a, b in itertools.pairwise(corners)])
        shoulder, elbow = env.arm.body_poses(poses)[:, 2:4, :3, 3].swapaxes(0, 1)
        return np.stack(
            [np.linspace(shoulder, elbow, 20), np.linspace(elbow, env.arm.forward_kinematics(poses), 20)]
        )

    for seed in range(12):
        info = env.reset(seed=seed)[1]
        corners = env.task.guide.route[0]
        assert env.arm.forward_kinematics(corners[-1]) == approx(info["target"], abs=0.006)
        assert gap_to_scene(bones(info["q"], *corners)) > 0.015
        blocked += gap_to_scene(bones(info["q"], corners[-1])) <= 0.015
    assert blocked >= 3


@pytest.mark.parametrize("name", ["pose", "moving", "obstacles"])
def test_the_classical_controller_solves_each_task(tmp_path, no_curves, name):
    result = train(tmp_path / "run", quiet=True, **CLASSICAL | OPTIONS[name]).result
    assert result["success_rate"] > 0.9
    assert result.get("rms_error_m", 0) < 0.002 and result.get("median_angle_deg", 0) < 0.1
    assert name != "moving" or result["median_peak_target_speed"] == approx(0.25, abs=0.01)


@pytest.mark.parametrize("name", OPTIONS)
def test_a_loaded_policy_commands_what_the_env_does(tmp_path, no_curves, name):
    policy = load_policy(tiny_run(tmp_path / "run", **OPTIONS[name]))
    env, servos = ArmEnv(**OPTIONS[name]), name == "position"
    for seed in range(2):
        observation, info = env.reset(seed=seed)
        policy.reset()
        for _ in range(20):
            command = (policy.joint_targets if servos else policy.torque)(
                info["q"], info["qd"], info["target"]
            )
            observation, *_, info = env.step(policy.act(observation[None])[0])
            assert_allclose(command, info["servo_target" if servos else "torque"], atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"control": "position", "randomize": True, "goal": "moving"},
        {"obstacles": "posts"},
        {"randomize": True, "hindsight": 0.5},
    ],
)
def test_a_run_with_options_resumes_exactly_and_on_other_cores(tmp_path, no_curves, many_cores, settings):
    whole = tiny_run(tmp_path / "whole", **settings)
    interrupted_run(tmp_path / "broken", **settings)
    resume(tmp_path / "broken", quiet=True, cores=2 if "goal" in settings else 1)
    assert_equal(learned(tmp_path / "broken"), learned(whole))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--goal pose", "six or more joints, and this arm has 3"),
        ("--goal pose --urdf kuka --guidance none", "needs guidance ik"),
        ("--goal pose --urdf kuka --reward sparse", "ignores orientation"),
        ("--goal pose --urdf kuka --target 0.4 0 0.5", "has 7 numbers"),
        ("--goal pose --urdf kuka --target 0.4 0 0.5 0 90 0 0", "must have length 1"),
        ("--goal pose --urdf kuka --target 0 0 1.25 1 0 0 0", "not in that orientation"),
        ("--goal moving --target 0.4 0 0.5", "record --path"),
        ("--goal moving --target-box 0 0 0 1 1 1", "Only a point goal"),
        ("--goal moving --obstacles posts", "no freedom"),
        ("--goal moving --hindsight 0.5", "a goal that is just a point"),
        ("--angle-tolerance 2", "for goal pose"),
        ("--target-speed 0.1", "for goal moving"),
        ("--servo-stiffness 20", "for control position"),
        ("--control position --servo-stiffness 20 30", "one for each of waist, shoulder, elbow"),
        ("--control position --servo-stiffness 1e-320", "servo_stiffness"),
        ("--control position --agent classical --braking 0.5", "would ignore braking"),
        ("--goal moving --target-speed 5", "at most"),
        ("--obstacles post", "did you mean 'posts'"),
        ("--obstacles posts --target 0.36 0 0.5", "without touching"),
        ("--obstacles posts --home 0 0 0", "obstacle 4"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_no_run(tmp_path, flags, message):
    assert_refused(reacharm("train", "--out", tmp_path / "run", "--cores", 1, *flags.split()), message)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("obstacles", "message"),
    [
        ([{"center": [1, 0, 0]}], "either box"),
        ([{"center": [1, 0, 0], "sphere": 0.1, "box": [1, 1, 1]}], "either box"),
        ([{"centre": [1, 0, 0], "sphere": 0.1}], "did you mean 'center'"),
        ([{"center": [1, 0, 0], "sphere": -1}], "sphere"),
        ([{"center": [1, 0, 0], "sphere": 0.1}] * 65, "at most 64"),
        ([{"center": [0, 0, 0.4], "sphere": 0.3}], "in every configuration"),
    ],
)
def test_a_wrong_obstacle_is_refused(obstacles, message):
    with pytest.raises(InputError, match=message):
        ArmEnv(obstacles=obstacles).reset()
