"""The contact simulator: only contact and friction move an object, and the arm's limits act."""

from contextlib import closing

import numpy as np
import pytest
from gripper_samples import LINKAGE, ONE_JAW, PARALLEL, UNRELATED, load_sample
from urdf_samples import load, rig

from reacharm.robot.arm import Perturbation
from reacharm.robot.objects import make_object
from reacharm.robot.scene import Scene
from reacharm.robot.simulator.contact import ContactSimulator
from reacharm.robot.tabletop import fit_tabletop, usual_object_size
from reacharm.robot.tool import Tool


class Bench:
    """An arm with its open gripper round a resting object."""

    def __init__(self, folder, text, shape="cube", friction=1.0, physics_step=0.01, **settings):
        self.arm = arm = load_sample(folder, text, tip="palm", **settings)
        self.size, self.gripper = usual_object_size(arm), arm.description.gripper
        self.tabletop = tabletop = fit_tabletop(arm, self.size)
        self.tool, self.rest = (
            Tool(arm, tabletop),
            np.array([*tabletop.center, tabletop.height + self.size / 2]),
        )
        scene = Scene(table=tabletop.table, objects=(make_object(shape, self.size, friction=friction),))
        self.simulator = ContactSimulator(arm, scene, 0.1, physics_step)
        self.q = self.aim(self.aim(np.array([tabletop.home]), 0), 0)
        self.objects = np.array([[[*self.rest, 0, 0, 0, 1, *[0] * 6]]])

    def aim(self, q, height):
        return self.tool.joint_targets(q, np.add(self.rest, (0, 0, height)), np.zeros(len(q)))

    def vary(self, index=0, strength=1.0, factors=(1, 1, 1)):
        ones = np.ones(self.arm.joint_count)
        perturbation = Perturbation(
            np.ones(len(self.arm.bodies.joints)), 0.0, ones, 0 * ones, strength * ones
        )
        return self.simulator.vary(index, perturbation, np.array([factors]))

    def lift(self, grip, height=0.1):
        """Move the gripper to `grip`, rise and hold. Returns the object's rise and the contacts."""
        q, qd, objects = self.q, 0 * self.q, self.objects
        for share in np.linspace(-2, 2, 41).clip(0, 1):
            targets = self.aim(q, share * height)
            targets[:, -1] = grip
            q, qd, objects, _, contacts = self.simulator.step(q, qd, objects, targets)
        return objects[0, 0, 2] - self.rest[2], contacts


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, PARALLEL)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (UNRELATED, {}),
        (LINKAGE, {}),
        (ONE_JAW, {"friction": 0.6}),
        (PARALLEL, {"shape": "cylinder"}),
        (LINKAGE, {"physics_step": 0.0025}),
    ],
    ids=["unrelated", "linkage", "one jaw", "cylinder", "finer"],
)
def test_each_kind_of_gripper_lifts(tmp_path, text, options):
    bench = Bench(tmp_path, text, **options)
    rise, contacts = bench.lift(bench.gripper.closed)
    assert rise == pytest.approx(0.1, abs=0.01)
    assert (contacts.gripped.all(), contacts.touching.all(), contacts.forbidden.any()) == (True, True, False)


def test_an_open_gripper_lifts_nothing(bench):
    rise, contacts = bench.lift(bench.gripper.open)
    assert (abs(rise) < 5e-4, contacts.gripped.any(), contacts.touching.any()) == (True, False, False)


# Two fingers that each press with ten times the cube's weight hold twenty times that, at a friction of 1.
@pytest.mark.parametrize(
    ("mass", "friction", "lifted"), [(1, 1, 1), (1, 0, 0), (10, 1, 1), (25, 1, 0), (10, 0.4, 0)]
)
def test_only_friction_carries_the_cube(bench, mass, friction, lifted):
    bench.vary(factors=(1, mass, friction))
    assert bench.lift(bench.gripper.closed)[0] == pytest.approx(0.1 * lifted, abs=0.01)


def test_a_cube_of_any_size_rests(bench):
    q = np.tile(bench.tabletop.home, (3, 1))
    sizes = np.concatenate(
        [bench.vary(index, factors=(size, 1, 1)) for index, size in enumerate([0.81, 1, 1.2])]
    )
    start = objects = bench.objects.repeat(3, axis=0)
    start[:, 0, 2] += (sizes - 1) * bench.size / 2
    for _ in range(30):
        objects = bench.simulator.step(q, 0 * q, objects, q)[2]
    assert sizes.tolist() == [0.8, 1, 1.2]
    assert (abs(objects - start)[..., :3].max() < 3e-4, abs(objects - start)[..., 3:7].max() < 3e-3) == (
        True,
        True,
    )


@pytest.mark.parametrize("friction", [0.2, 0.5])
def test_a_cube_slides_as_far_as_coulomb_says(bench, friction):
    q, objects = np.array([bench.tabletop.home]), bench.objects.copy()
    objects[0, 0, 7:9] = 0.8, 0.6
    bench.vary(factors=(1, 1, friction))
    for _ in range(8):
        objects = bench.simulator.step(q, 0 * q, objects, q)[2]
    np.testing.assert_allclose(
        (objects - bench.objects)[0, 0, :2], np.array([0.8, 0.6]) / (2 * friction * 9.81), rtol=0.06
    )


def test_only_the_gripper_may_touch_the_table(bench):
    pressing, objects = bench.aim(bench.q, -0.02), bench.objects + np.eye(13)[1]
    q, _, _, _, contacts = bench.simulator.step(bench.q, 0 * bench.q, objects, pressing)
    assert (contacts.forbidden[0], bench.simulator.collides(pressing)) == (False, False)
    assert bench.arm.forward_kinematics(q)[0, 2] > bench.tabletop.height + 0.2 * bench.size
    elbow_down = np.array([[0, 2.4, -1.5, 0, 0, 0]])
    assert bench.simulator.collides(elbow_down)
    assert bench.simulator.step(elbow_down, 0 * q, objects, elbow_down)[4].forbidden[0]


@pytest.mark.parametrize("servos", [True, False])
def test_a_step_does_not_depend_on_the_arms_before_it(tmp_path, servos):
    bench, rng = Bench(tmp_path, LINKAGE), np.random.default_rng(0)
    q, qd, objects = bench.q.repeat(6, axis=0), np.zeros((6, 6)), bench.objects.repeat(6, axis=0)
    factors = rng.uniform(0.8, 1.2, (6, 3))
    for _ in range(15):
        command = rng.normal(0, [0.03] * 5 + [1], q.shape) + (
            bench.q if servos else bench.arm.gravity_torque(q)
        )
        results = []
        for order in (np.arange(6), rng.permutation(6)):
            for row, index in enumerate(order):
                bench.vary(row, factors=factors[index])
            state = bench.simulator.step(q[order], qd[order], objects[order], command[order], servos)[:3]
            results.append([part[np.argsort(order)] for part in state])
        np.testing.assert_equal(*results)
        q, qd, objects = results[0]
    assert abs(objects - bench.objects)[..., :2].max() > 0.005


@pytest.mark.parametrize("servos", [True, False])
@pytest.mark.parametrize(
    ("limits", "steps", "speed"),
    [
        ({"effort": 0.1}, 1, 0.1),
        ({"effort": 0.1, "friction": 0.04}, 1, 0.06),
        ({"effort": 0.1, "friction": 0.2}, 1, 0.0),
        ({"speed": 0.5}, 3, 0.5),
        ({"effort": 1, "damping": 5}, 5, 0.2),
    ],
)
def test_a_joints_limits_and_losses_act(tmp_path, servos, limits, steps, speed):
    arm = load(tmp_path, rig(), joints={"spin": limits})
    q, qd, objects = np.zeros((1, 1)), np.zeros((1, 1)), np.zeros((1, 0, 13))
    with closing(ContactSimulator(arm, Scene(), 0.1)) as simulator:
        for _ in range(steps):
            q, qd, objects, torque, _ = simulator.step(q, qd, objects, np.full((1, 1), 50.0), servos)
    assert qd.item() == pytest.approx(speed, abs=1e-3)
    assert abs(torque.item()) <= max(arm.effort[0], arm.friction[0]) + 1e-9


def test_a_gripper_also_lifts_under_torque_control(bench):
    arm, q, qd, objects = bench.arm, bench.q, 0 * bench.q, bench.objects
    with closing(ContactSimulator(arm, bench.simulator.scene, 0.02)) as simulator:
        for share in np.linspace(-0.5, 1.5, 100).clip(0, 1):
            torque = arm.inverse_dynamics(q, qd, 400 * (bench.aim(q, 0.1 * share) - q) - 30 * qd)
            torque[:, -1] = -arm.effort[-1]
            q, qd, objects, _, contacts = simulator.step(q, qd, objects, torque, servos=False)
    assert (objects[0, 0, 2] - bench.rest[2], contacts.gripped.all()) == (pytest.approx(0.1, abs=0.01), True)
