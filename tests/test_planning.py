"""Clearance, routes, and what `load_policy` does with a target that is held, creeps, or cannot be reached."""

import time
from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from run_helpers import ROOT, assert_refused, reacharm

from reacharm.common.errors import InputError
from reacharm.envs.obstacles import Obstacle
from reacharm.envs.planning.routes import CREEPING, SLOW
from reacharm.envs.single import ArmEnv
from reacharm.experiments import load_policy, train
from reacharm.experiments.runs.plan import make_plan
from reacharm.robot.config import ArmConfig
from reacharm.robot.description import Shape
from reacharm.robot.loading import load_arm, open_arm, save_arm
from reacharm.robot.mechanics.clearance import Clearance
from reacharm.robot.simulator import Simulator

# It cuts arm3's workspace in two, with a slot for the base alone.
WALL = [
    {"box": [0.02, 0.8, 1.4], "center": [0, 0.52, 0.7]},
    {"box": [0.02, 0.8, 1.4], "center": [0, -0.52, 0.7]},
    {"box": [0.02, 0.3, 0.9], "center": [0, 0, 0.96]},
]


def classical(folder, **settings):
    few = {"cores": 1, "video": False, "validation_episodes": 1, "evaluation_episodes": 1}
    return load_policy(train(folder, quiet=True, agent="classical", **few | settings).folder)


def test_gaps_are_the_distances_of_plain_geometry():
    ball, box = Shape("sphere", (0.05,)), Shape("box", (0.1, 0.2, 0.1))
    ball.origin[:3, 3], box.origin[:3, 3] = (0.3, 0.4, 0.6), (0.2, 0.0, 0.6)
    clearance = Clearance(load_arm(ArmConfig()), [ball, box])
    gaps = clearance.gaps(np.zeros(3), 1.0)  # upright, so the upper arm of radius 0.04 is level with both
    for name, expected in (("obstacle 1", 0.5 - 0.04 - 0.05), ("obstacle 2", 0.15 - 0.04)):
        assert gaps[[name in pair for pair in clearance.names]].min() == approx(expected, abs=1e-4)


def test_it_agrees_with_the_simulator_on_what_touches():
    arm = load_arm(ArmConfig(urdf="xarm6"))
    clearance, simulator, configurations = Clearance(arm), Simulator(arm), arm.random_poses(300)
    gaps = np.array([clearance.gaps(q, 0.01).min() for q in configurations])
    touches = np.array([simulator.collides(q[None]) for q in configurations])
    assert 30 < touches.sum() < 270 and ((gaps < 0) == touches)[abs(gaps) > 5e-4].all()


def test_no_route_passes_through_anything_even_on_a_reopened_continuous_joint(tmp_path):
    text = (
        (ROOT / "urdf/arm3.urdf").read_text().replace('"waist" type="revolute"', '"waist" type="continuous"')
    )
    (urdf := tmp_path / "arm.urdf").write_text(text)
    save_arm(load_arm(ArmConfig(urdf=str(urdf))), tmp_path / "saved")
    env = ArmEnv(arm=open_arm(tmp_path / "saved"), obstacles="posts")
    simulator, cornered = Simulator(env.arm, obstacles=[each.shape for each in env.config.obstacles]), 0
    for seed in range(16):
        info, route = env.reset(seed=seed)[1], env.task.guide.route[0]
        assert np.linalg.norm(env.arm.forward_kinematics(route[-1]) - info["target"]) < 0.01
        assert abs(np.diff(route[:, 0])).max() <= np.pi  # the joint is steered the short way round
        assert not any(simulator.collides(np.linspace(*leg, 100)) for leg in pairwise([info["q"], *route]))
        cornered += simulator.collides(np.linspace(info["q"], route[-1], 100))
    assert cornered >= 3


def test_a_target_with_no_route_is_refused_and_never_drawn(tmp_path, no_curves):
    env, start = ArmEnv(obstacles=WALL), [0.0, 1.2, 0.4]
    for seed in range(3):
        info = env.reset(seed=seed)[1]
        assert info["tip"][0] * info["target"][0] > 0
    with pytest.raises(InputError, match=r"no route to the target \(-0.5, 0, 0.4\)"):
        env.reset(options={"q": start, "target": [-0.5, 0, 0.4]})
    with pytest.raises(InputError, match="no route"):
        ArmEnv(obstacles=WALL, home=start, target=[-0.5, 0, 0.4])

    policy = classical(tmp_path / "run", obstacles=WALL)
    before = policy.torque(start, np.zeros(3), [0.5, 0, 0.4])
    with pytest.raises(InputError, match="no route"):
        policy.torque(start, np.zeros(3), [-0.5, 0, 0.4])
    assert policy.torque(start, np.zeros(3), [0.5, 0, 0.4]) == approx(before)
    policy.reset()
    with pytest.raises(InputError, match="touches obstacle"):
        policy.torque([np.pi / 2, 1.2, 0.4], np.zeros(3), [0.5, 0, 0.4])
    with pytest.raises(InputError, match="touches obstacle"):
        env.reset(options={"q": [np.pi / 2, 1.2, 0.4]})


@pytest.mark.parametrize("urdf", ["arm3", "kuka"])
def test_holding_and_creeping_near_the_limits_keeps_the_branch(tmp_path, no_curves, urdf):
    policy, random = classical(tmp_path / "run", urdf=urdf, floor="none"), np.random.default_rng(0)
    arm, simulator = policy.arm, Simulator(policy.arm)
    lower, upper = arm.inner_range(0.98)
    for joint, end in enumerate([upper, lower, upper]):
        last = np.where(np.arange(arm.joint_count) == joint, end, 0.3)
        way = np.linspace(last * np.where(np.arange(arm.joint_count) == joint, 0.95, 1), last, 40)
        q, qd = way[:1], np.zeros_like(way[:1])
        policy.reset()
        for target in arm.forward_kinematics(np.vstack([way, [last] * 10])):
            torque = policy.torque(q[0], qd[0], target + random.normal(0, 3e-4, 3))
            q, qd, _ = simulator.step(q, qd, torque[None])
            assert np.linalg.norm(arm.forward_kinematics(q[0]) - target) < 0.02


def test_a_target_that_creeps_along_a_wall_is_followed_without_a_swing(tmp_path, no_curves):
    wall = {"box": [0.02, 0.6, 0.6], "center": [0.55, 0, 0.4]}
    policy = classical(tmp_path / "run", obstacles=[wall])
    arm, simulator = policy.arm, Simulator(policy.arm, obstacles=[Obstacle(**wall).shape])
    q, qd = arm.inverse_kinematics([0.5, 0, 0.4], [[0, 0.8, 1.6]])[0], np.zeros((1, 3))
    # The last place at which the arm is still free, to a third of a millimetre.
    way = np.linspace([0.5, 0, 0.4], [0.54, 0.04, 0.4], 121)
    way = way[: [simulator.collides(arm.inverse_kinematics(each, q)[0]) for each in way].index(True)]
    for target in [*way, *np.random.default_rng(0).normal(way[-1], 5e-4, (30, 3))]:
        q, qd, touched = simulator.step(q, qd, policy.torque(q[0], qd[0], target)[None])
        assert np.linalg.norm(arm.forward_kinematics(q[0]) - target) < 0.01 and not touched


def test_after_plan_a_jittering_target_is_never_planned_again(shared_run, monkeypatch):
    policy, q, random = load_policy(shared_run), np.array([0.0, 0.5, 1.0]), np.random.default_rng(0)
    policy.plan(q, [-0.3, 0.2, 0.6])
    goal = policy.joint_goal
    with monkeypatch.context() as patch:
        patch.setattr("reacharm.envs.planning.routes.Planner.plan", None)
        started = time.process_time()
        for _ in range(50):
            policy.torque(q, 0 * q, random.normal([-0.3, 0.2, 0.6], 1e-3))
        assert (time.process_time() - started) / 50 < 0.002
    assert policy.joint_goal == approx(goal, abs=0.03)


@pytest.mark.parametrize(
    ("q", "qd", "target", "message"),
    [
        ([10, 45, -90], [0, 0, 0], [0.3, 0.2, 0.6], "degrees"),
        ([2048, 1000, 3000], [0, 0, 0], [0.3, 0.2, 0.6], "servo ticks"),
        ([1e300, 0, 0], [0, 0, 0], [0.3, 0.2, 0.6], "outside its range"),
        ([0, 0, 0], [0, 200, 0], [0.3, 0.2, 0.6], "far over its limit"),
        ([0, 0, 0], [0, 0, 0], [300, 200, 600], "millimetres"),
        ([0, 0, 0], [0, 0, 0], [1e300, 0, 0], "Give metres"),
    ],
)
def test_a_state_in_the_wrong_unit_is_refused_by_name(shared_run, q, qd, target, message):
    with pytest.raises(InputError, match=message):
        load_policy(shared_run).torque(q, qd, target)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vary payload 0 10", "cannot lift a payload of 10 kg"),
        ("--control position --servo-stiffness 2", "too soft to hold the arm up"),
    ],
)
def test_what_cannot_hold_the_arm_up_is_refused(tmp_path, shared_run, flags, message):
    for arm in ([], ["--urdf", shared_run]):
        assert_refused(reacharm("train", "--out", tmp_path / "run", *arm, *flags.split()), message)


def test_the_default_control_follows_from_the_arm_and_not_its_name(tmp_path):
    text = (ROOT / "urdf/arm3.urdf").read_text()
    (renamed := tmp_path / "renamed.urdf").write_text(text.replace('name="arm3"', 'name="mine"'))
    (strong := tmp_path / "strong.urdf").write_text(text.replace('effort="8"', 'effort="800"'))
    controls = [
        make_plan(settings).config.task.control
        for settings in ({"urdf": renamed}, {"urdf": strong}, {"urdf": strong, "randomize": True})
    ]
    assert controls == ["torque", "computed-torque", "position"]


def test_a_table_keeps_its_own_step_size_with_no_guidance():
    assert make_plan({"agent": "q-learning", "guidance": "none"}).config.agent.learning_rate == 0.1


def test_a_route_is_slow_only_where_it_is_narrow():
    # The stretched arm swings round by 5 rad, and halfway its tip passes 3 cm from a ball.
    env = ArmEnv(obstacles=[{"sphere": 0.05, "center": [0.85, 0, 0.4]}], floor="none")
    planner, start = env.task.guide.planner, np.array([-2.5, np.pi / 2, 0.0])
    speeds = planner._top_speeds(CREEPING, start, start * [-1, 1, 1])
    assert speeds[[0, -1]].tolist() == [1, 1] and speeds[3:5].tolist() == [SLOW.speed] * 2
