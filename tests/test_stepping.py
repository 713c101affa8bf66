"""The drive, the limits and friction, each of which PyBullet gets wrong when left to itself."""

import numpy as np
import physics_rigs as rigs
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from physics_reference import Reference
from physics_rigs import rotor, run
from pytest import approx

from reacharm.common.errors import InputError
from reacharm.robot.description import Link
from reacharm.robot.simulator import Simulator

TICK = 1 / 240
ONE_TICK = TICK / 0.1  # 0.041667 rad/s: what 1 N·m gives the rotor


def speeds(arm, torque, qd=0.0, steps=1):
    return run(Simulator(arm, TICK, substeps=1), 0.0, qd, torque, steps)[1][:, 0]


def test_no_hidden_motor_holds_the_joint():
    assert speeds(rotor(), 1.0) == approx([0.041667], abs=1e-6)


def test_a_torque_lasts_for_its_own_step_and_no_other():
    assert speeds(rotor(), 1.0, steps=2) == approx([ONE_TICK, 2 * ONE_TICK])
    simulator = Simulator(rotor(), 2 * TICK, substeps=2)
    assert run(simulator, 0, 0, 1.0)[1] == approx(0.083333, abs=1e-6)
    assert run(simulator, 0, 0, 0.0)[1] == 0


@pytest.mark.parametrize("speed", [2.0, 150.0])
def test_there_is_no_hidden_drag_or_speed_cap(speed):
    assert speeds(rotor(speed=200.0), 0.0, qd=speed, steps=10) == approx(speed, abs=1e-12)


@pytest.mark.parametrize("inertia", [1.0, 0.01, 0.001, 1e-6])
@pytest.mark.parametrize("period", [TICK, 0.02])
def test_damping_decays_exponentially_however_light_the_joint(inertia, period):
    qd = run(Simulator(rotor(inertia, damping=0.7), period), 0, 1.0, 0, steps=5)[1][:, 0]
    assert qd == approx(np.exp(-0.7 / inertia * period * np.arange(1, 6)), abs=1e-8)
    assert (qd > -1e-12).all()


def test_friction_opposes_holds_and_never_reverses():
    arm = rotor(friction=0.4)
    assert speeds(arm, 1.0) == approx([0.025])
    assert speeds(arm, -1.0) == approx([-0.025])
    assert speeds(arm, 0.39, steps=5) == approx(0, abs=1e-12)
    assert speeds(arm, 0.0, qd=0.025, steps=3) == approx([0.025 - 0.4 * ONE_TICK, 0, 0], abs=1e-9)


def test_a_joint_held_by_friction_does_not_creep_while_the_others_move():
    random = np.random.default_rng(0)
    parts = [
        (rigs.lump("arm", random), rigs.skewed_joint(random, kind="continuous", speed=4.0)),
        (rigs.lump("hand", random, mass=0.01), rigs.skewed_joint(random, friction=0.5)),
    ]
    q = run(Simulator(rigs.chain(parts)), 0, 0, [3.0, 0], steps=50)[0]
    assert q[-1, 0] > 3
    assert_allclose(q[:, 1], 0, atol=1e-9)


def test_effort_is_limited():
    assert speeds(rotor(effort=1.0), 50.0) == approx([ONE_TICK])
    assert speeds(rotor(effort=1.0), -50.0) == approx([-ONE_TICK])


@pytest.mark.parametrize("inertia", [0.1, 1e-6])
@pytest.mark.parametrize("losses", [{}, {"damping": 0.7, "friction": 0.4}])
def test_a_drive_reaches_its_speed_limit_and_goes_no_faster(inertia, losses):
    qd = run(Simulator(rotor(inertia, speed=2.0, **losses)), 0, 0, -5.0, steps=20)[1]
    assert qd.min() == approx(-2.0, abs=1e-6)
    assert qd[-1] == approx(-2.0, abs=1e-6)


def test_above_its_speed_limit_a_drive_brakes_with_no_more_than_its_effort():
    assert speeds(rotor(effort=1.0, speed=2.0), 1.0, qd=5.0, steps=2) == approx(
        [5 - ONE_TICK, 5 - 2 * ONE_TICK]
    )


def test_each_joint_of_a_coupled_arm_keeps_its_own_speed_limit():
    limits = np.array([0.5, 1.0, 2.0])
    random = np.random.default_rng(0)
    joints = [rigs.skewed_joint(random, kind="continuous", speed=limit) for limit in limits]
    arm = rigs.chain([(rigs.lump(f"link{index}", random), joint) for index, joint in enumerate(joints)])
    for signs in ([1, 1, 1], [1, -1, 1], [-1, -1, 1]):
        qd = run(Simulator(arm), 0, 0, signs * arm.effort, steps=50)[1]
        assert_allclose(qd / limits, np.tile(signs, (50, 1)), atol=0.05)


def test_a_joint_past_its_stop_returns_inside():
    arm = rotor(kind="revolute", lower=-1.0, upper=1.0, damping=0.3)
    for torque in (0.0, 5.0):
        q = run(Simulator(arm), 1.04, 0, torque, steps=25)[0]
        assert q.max() < 1.04
        assert 0.5 < q[-1] < 1 + 1e-4


@pytest.mark.parametrize(("inertia", "effort"), [(1e-5, 1e3), (0.1, 10.0), (3e3, 1e5)])
def test_a_stop_holds_against_full_speed_and_effort(inertia, effort):
    arm = rotor(inertia, kind="revolute", lower=-1.0, upper=1.0, effort=effort, speed=3.0)
    q, qd, _ = run(Simulator(arm), 0, 0, -effort, steps=50)
    assert q.min() >= -1 - 3.0 * 0.005  # one physics step at full speed
    assert (q[-1], qd[-1]) == approx((-1, 0), abs=1e-3)


def test_a_joint_pressed_against_its_stop_leaves_the_others_as_if_it_were_welded():
    arm = rigs.light_wrist(effort=1e3, floor=None)
    reference, others = Reference(arm), [0, 2, 3, 4]
    q, rest = np.array([0.0, arm.upper[1], -1.0, 0.5, 0.0]), np.zeros(5)
    hold = reference.rigid_torque(q, rest, rest)
    new_q, new_qd, _ = run(Simulator(arm), q, rest, hold + np.array([0, 500, 0, 0, 0]), steps=10)
    assert_allclose(new_q - q, 0, atol=1e-6)
    assert_allclose(new_qd[:, others], 0, atol=1e-5)


def test_a_continuous_joint_has_no_stop():
    assert run(Simulator(rotor()), 3.1, 10.0, 0, steps=10)[0][-1] == approx(5.1)


@pytest.mark.parametrize("substeps", [1, 4, 16])
def test_the_speed_is_the_same_at_any_substep_count(substeps):
    simulator = Simulator(rotor(damping=0.5, friction=0.4), substeps=substeps)
    expected = (1.0 - 0.4) / 0.5 * -np.expm1(-0.5 / 0.1 * 0.2)
    assert run(simulator, 0, 0, 1.0, steps=10)[1][-1] == approx(expected)


def test_a_prismatic_joint_lifts_against_gravity_and_friction_up_to_its_stop():
    joint = {"kind": "prismatic", "axis": rigs.Z, "lower": 0.0, "upper": 0.5, "friction": 3.0, "speed": 0.8}
    simulator = Simulator(rigs.chain([(Link("carriage", 2.0, inertia=0.01 * np.eye(3)), joint)]))
    q, qd, _ = run(simulator, 0.1, 0, 30.0, steps=60)
    assert qd[0] == approx(0.02 * ((30 - 3) / 2 - 9.81))
    assert qd.max() == approx(0.8)
    assert q[-1] == approx(0.5, abs=1e-3)


@pytest.mark.parametrize(("kind", "multiplier"), [("revolute", -1.7), ("prismatic", 0.15)])
def test_a_follower_follows_and_is_no_action(kind, multiplier):
    """The follower's own range is narrower than its leader takes it, which must not matter."""
    arm = rigs.with_follower(kind, multiplier, offset=1.9, damping=0.2)
    assert arm.joint_names == ["to_link0", "to_link2"]
    q, qd, torque = np.array([[0.9, 0.2], [-0.5, 1.0], [1.0, -0.3]])
    assert arm.movable_positions(q) == approx([0.9, 0.9 * multiplier + 1.9, 0.2])
    q[0] *= np.sign(multiplier)
    new_q, new_qd, _ = run(Simulator(arm, 0.002), q, qd, torque, steps=50)
    assert_allclose([new_q[-1], new_qd[-1]], Reference(arm).after(0.1, q, qd, torque), atol=0.01)


@pytest.mark.parametrize(
    "build",
    [
        lambda: rigs.skewed(damping=0.5, friction=0.3),
        lambda: rigs.with_follower(damping=0.5, friction=0.3),
        lambda: rigs.light_wrist(damping=0.7, friction=0.2),
    ],
    ids=["skewed", "follower", "light wrist"],
)
def test_computed_torque_gives_the_acceleration_that_was_asked(build):
    arm, random = build(), np.random.default_rng(0)
    simulator = Simulator(arm)
    q = rigs.free_poses(simulator, 50, random)
    qd, asked = random.uniform(-0.5, 0.5, q.shape), random.uniform(-10, 10, q.shape)
    qd[:10] = 0
    new_qd = simulator.step(q, qd, arm.computed_torque(q, qd, asked, 0.02))[1]
    # What remains is the change of gravity and of the velocity terms during the step.
    error = abs((new_qd - qd) / 0.02 - asked)
    assert error[:10].max() < 0.3
    assert np.median(error) < 0.1
    assert error.max() < 2.5


def test_computed_torque_keeps_within_effort_and_speed():
    arm, zero = rotor(effort=2.0, speed=1.0), np.zeros((1, 1))
    assert arm.computed_torque(zero, zero, zero + 40, 0.02) == approx(2.0)
    assert arm.computed_torque(zero, zero + 0.9, zero + 40, 0.02) == approx(0.1 * (1.0 - 0.9) / 0.02)


def test_the_tip_is_that_of_the_newest_state():
    arm = rigs.arm3()
    q = run(Simulator(arm), [0.2, 0.5, -1.0], 3.0, 1.0)[0][-1]
    assert_allclose(arm.forward_kinematics(q), Reference(arm).tip(q), atol=1e-6)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_torque_that_is_not_finite_is_refused(value):
    with pytest.raises(InputError, match="must be finite"):
        speeds(rotor(), value)


def test_arrays_of_the_wrong_shape_are_refused():
    with pytest.raises(InputError, match=r"\(arms, 1\)"):
        Simulator(rotor()).step(np.zeros((2, 1)), np.zeros((2, 1)), np.zeros((1, 1)))


def test_simulators_never_affect_each_other_even_when_one_is_closed_twice():
    arm = rigs.arm3()
    first = Simulator(arm)
    expected = run(first, 0.5, 0, 0, steps=3)[0]
    first.close()
    second = Simulator(arm)  # takes over the id of the first
    weightless = Simulator(rotor())
    first.close()
    assert_array_equal(run(second, 0.5, 0, 0, steps=3)[0], expected)
    assert run(weightless, 0, 0, 1.0)[1] == approx(0.2)
    with pytest.raises(RuntimeError, match="closed"):
        run(first, 0.5, 0, 0)
