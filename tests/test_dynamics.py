"""Kinematics, equations of motion and simulated accelerations, against Pinocchio and Lagrange."""

from pathlib import Path

import numpy as np
import physics_rigs as rigs
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from physics_reference import Reference
from scipy.spatial.transform import Rotation

from reacharm.common.errors import InputError
from reacharm.robot.description import Link
from reacharm.robot.simulator import Simulator

ROOT = Path(__file__).parents[1]
ARMS = {
    "arm3": rigs.arm3,
    "skewed": lambda: rigs.skewed(damping=0.2, friction=0.1),
    "light wrist": lambda: rigs.light_wrist(damping=0.01),
    "turning follower": lambda: rigs.with_follower("revolute", damping=0.2, friction=0.1),
    "sliding follower": lambda: rigs.with_follower("prismatic", 0.15, -0.1, damping=0.2),
    "still follower": lambda: rigs.with_follower("revolute", 0.0),
}


@pytest.fixture(scope="module", params=ARMS)
def pair(request):
    arm = ARMS[request.param]()
    return arm, Reference(arm, ROOT / "urdf/arm3.urdf" if request.param == "arm3" else None)


def random_motion(arm, count=20):
    """Collision-free q, and qd and qdd within the limits, each (count, joints)."""
    random = np.random.default_rng(0)
    q = rigs.free_poses(Simulator(arm), count, random)
    return q, random.uniform(-2, 2, q.shape), random.uniform(-5, 5, q.shape)


def each(function, *columns):
    return np.array([function(*row) for row in zip(*columns, strict=True)])


def simulated_acceleration(arm, q, qd, torque):
    instant = 1e-8  # too short for damping to change
    return (Simulator(arm, instant, substeps=1).step(q, qd, torque)[1] - qd) / instant


def test_kinematics_agree_with_pinocchio(pair):
    arm, reference = pair
    q, qd, _ = random_motion(arm)
    jacobians = each(reference.jacobian, q)
    assert_allclose(arm.forward_kinematics(q), each(reference.tip, q), atol=1e-12)
    assert_allclose(arm.jacobian(q), jacobians, atol=1e-12)
    assert_allclose(arm.tip_state(q, qd)[1], each(np.matmul, jacobians, qd), atol=1e-12)


def test_equations_of_motion_agree_with_pinocchio(pair):
    arm, reference = pair
    q, qd, qdd = random_motion(arm)
    gravity = each(reference.rigid_torque, q, 0 * q, 0 * q)
    torque = each(reference.rigid_torque, q, qd, qdd) + each(reference.losses, qd)
    assert_allclose(arm.mass_matrix(q), each(reference.mass_matrix, q), atol=1e-12)
    assert_allclose(arm.gravity_torque(q), gravity, atol=1e-11)
    assert_allclose(
        arm.velocity_torque(q, qd), each(reference.rigid_torque, q, qd, 0 * q) - gravity, atol=1e-11
    )
    assert_allclose(arm.inverse_dynamics(q, qd, qdd), torque, atol=1e-11)
    assert_allclose(arm.forward_dynamics(q, qd, torque), qdd, atol=1e-8)


def test_simulated_accelerations_agree_with_pinocchio(pair):
    arm, reference = pair
    q, qd, qdd = random_motion(arm)
    torque = each(reference.rigid_torque, q, qd, qdd) + each(reference.losses, qd)
    assert_allclose(simulated_acceleration(arm, q, qd, torque), qdd, atol=1e-3)


def test_a_whole_control_step_follows_the_true_motion(pair):
    arm, reference = pair
    q, qd, qdd = random_motion(arm, 5)
    qd += 0.3 * np.sign(qd)  # no joint comes to rest, where friction has no one value
    torque = each(reference.rigid_torque, q, qd, qdd) + each(reference.losses, qd)
    true = each(lambda *start: reference.after(0.02, *start), q, qd, torque)
    new_q, new_qd, _ = Simulator(arm).step(q, qd, torque)
    assert_allclose(new_q, true[:, 0], atol=1e-3)
    assert_allclose(new_qd, true[:, 1], atol=0.03)


def lagrange_for_arm3():
    """τ(q, q̇, q̈) and the tip's position, derived from arm3's energies with no figure from its file."""
    q, qd, qdd = (sympy.Matrix(sympy.symbols(f"{name}1:4")) for name in ("q", "qd", "qdd"))
    up = sympy.Matrix([0, 0, 1])
    outwards = sympy.Matrix([sympy.cos(q[0]), sympy.sin(q[0]), 0])

    def rate(value):
        return value.jacobian(q) * qd + value.jacobian(qd) * qdd

    def direction(tilt):
        return sympy.sin(tilt) * outwards + sympy.cos(tilt) * up

    def cylinder(mass, radius, length, foot, tilt):
        center = foot + length / 2 * direction(tilt)
        return mass, center, tilt, mass * (3 * radius**2 + length**2) / 12, mass * radius**2 / 2

    elbow = 0.4 * up + 0.4 * direction(q[1])
    tip = elbow + 0.35 * direction(q[1] + q[2])
    ball = 0.4 * 0.1 * 0.018**2
    lagrangian = sympy.zeros(1)
    for mass, center, tilt, across, along in [
        cylinder(3.0, 0.08, 0.32, 0.04 * up, 0 * q[1]),
        cylinder(1.5, 0.04, 0.4, 0.4 * up, q[1]),
        cylinder(1.0, 0.025, 0.35, elbow, q[1] + q[2]),
        (0.1, tip, q[1] + q[2], ball, ball),
    ]:
        spin = qd[0] * up + rate(sympy.Matrix([tilt]))[0] * up.cross(outwards)
        turning = across * spin.dot(spin) + (along - across) * spin.dot(direction(tilt)) ** 2
        lagrangian[0] += (mass * rate(center).dot(rate(center)) + turning) / 2 - mass * 9.81 * center[2]
    torque = rate(lagrangian.jacobian(qd).T) - lagrangian.jacobian(q).T + 0.3 * qd
    return (
        sympy.lambdify([list(q), list(qd), list(qdd)], list(torque), "math", cse=True),
        sympy.lambdify([list(q)], list(tip), "math"),
    )


def equations_in_the_docs(q, qd, qdd):
    """The torques that the lines `name = formula` in the docs give."""
    page = (ROOT / "docs/physics.md").read_text(encoding="utf-8")
    block = page.split("## Lagrange's equations")[1].split("```")[1]
    values = {"sin": np.sin, "cos": np.cos}
    for name, columns in (("q", q), ("qd", qd), ("qdd", qdd)):
        values |= {f"{name}{index}": column for index, column in enumerate(columns.T, start=1)}
    exec(block.removeprefix("python"), values)
    return np.stack([values["tau1"], values["tau2"], values["tau3"]], axis=1)


def test_arm3_and_its_docs_agree_with_lagrange():
    arm, (torque_for, tip_at) = rigs.arm3(), lagrange_for_arm3()
    q, qd, qdd = random_motion(arm)
    torque = each(torque_for, q, qd, qdd)
    # The file and the docs round inertias to six digits.
    assert_allclose(arm.forward_kinematics(q), each(tip_at, q), atol=1e-12)
    assert_allclose(arm.inverse_dynamics(q, qd, qdd), torque, atol=1e-6)
    assert_allclose(simulated_acceleration(arm, q, qd, torque), qdd, atol=1e-3)
    assert_allclose(equations_in_the_docs(q, qd, qdd), torque, atol=1e-5)


@pytest.mark.parametrize("size", [0.1, 1e-7])
@pytest.mark.parametrize("moments", [(1, 2, 2.5), (1, 2, 3), (1, 1, 0)], ids=["solid", "plate", "rod"])
def test_pybullet_uses_the_inertia_that_it_is_given(moments, size):
    """A gimbal whose rings weigh nothing, so that the body's tensor alone decides the motion."""
    for rotation in [np.eye(3)[[2, 0, 1]], *Rotation.random(4, np.random.default_rng(0)).as_matrix()]:
        body = Link("body", 1.0, inertia=size * rotation @ np.diag(moments) @ rotation.T)
        rings = [(Link("outer"), {"axis": rigs.X}), (Link("inner"), {"axis": rigs.Y})]
        # A rod has no inertia about itself, so it can only take two joints.
        parts = [*rings[: np.count_nonzero(moments) - 1], (body, {"axis": rigs.Z})]
        arm = rigs.chain(parts, gravity=0)
        q, qd, qdd = (np.array([row[: len(parts)]]) for row in ([0.4, 0.7, -0.5], [1, -1, 2.0], [3, 2, -4.0]))
        torque = each(Reference(arm).rigid_torque, q, qd, qdd)
        assert_allclose(simulated_acceleration(arm, q, qd, torque), qdd, atol=1e-3)


def test_inverse_kinematics_reaches_within_the_limits(pair):
    arm, reference = pair
    lower, upper = arm.inner_range(0.95)
    starts = arm.random_poses(32, seed=1)
    for target in each(reference.tip, random_motion(arm)[0]):
        poses, misses = arm.inverse_kinematics(target, starts, range_fraction=0.95)
        assert misses.min() < 1e-5
        assert_allclose(misses, np.linalg.norm(each(reference.tip, poses) - target, axis=1), atol=1e-12)
        assert ((lower <= poses) & (poses <= upper))[:, ~arm.continuous].all()


def test_inverse_kinematics_depends_only_on_the_target_and_its_own_start():
    arm = rigs.skewed()
    target, starts = arm.forward_kinematics([0.3, 0.1, -1, 0.5]), arm.random_poses(8)
    together = arm.inverse_kinematics(target, starts)[0]
    assert_array_equal(starts, arm.random_poses(8))
    assert_array_equal(together, [arm.inverse_kinematics(target, start)[0][0] for start in starts])


def test_inverse_kinematics_says_how_far_out_a_target_is():
    arm = rigs.arm3()
    misses = arm.inverse_kinematics([1.0, 0.0, 0.4], arm.random_poses(16))[1]
    assert misses.min() == pytest.approx(1.0 - 0.4 - 0.35, abs=1e-3)


def test_a_wrong_number_of_joints_is_refused():
    with pytest.raises(InputError, match="waist, shoulder, elbow"):
        rigs.arm3().forward_kinematics([0.0, 0.0])
