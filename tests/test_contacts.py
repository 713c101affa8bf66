"""Contacts, on arms that can collide, and a simulator that remembers none of them."""

from dataclasses import replace

import numpy as np
import physics_rigs as rigs
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from physics_rigs import X, Y, Z, pose, run

from reacharm.robot.arm import Arm
from reacharm.robot.description import Link, Shape
from reacharm.robot.simulator import Simulator


def ball(name, center, radius):
    inertia = 0.4 * radius**2 * np.eye(3)
    return Link(name, 1.0, center, inertia, [Shape("sphere", (radius,), pose(center))])


def pendulum(floor):
    """A ball of radius 0.05 m on a 1 m arm, level at zero and lowest at π/2."""
    joint = {"kind": "continuous", "axis": Y, "damping": 0.5}
    return rigs.chain([(ball("bob", X, 0.05), joint)], floor=floor)


def test_touching_begins_where_the_geometry_says():
    simulator = Simulator(pendulum(floor=-0.55))
    on_the_floor = np.arcsin(0.5)
    assert not simulator.collides(np.array([[0.0], [on_the_floor - 0.002]]))
    assert simulator.collides(np.array([[0.0], [on_the_floor + 0.002]]))
    assert simulator.touching_pairs(np.array([on_the_floor + 0.002])) == {("bob", "floor")}
    assert not Simulator(pendulum(floor=None)).collides(np.array([[np.pi / 2]]))


def test_a_falling_arm_comes_to_rest_on_the_floor():
    q, qd, touched = run(Simulator(pendulum(floor=-0.55)), 0, 0, 0, steps=60)
    heights = -np.sin(q[:, 0]) - 0.05
    assert heights.min() > -0.55 - 0.002
    assert_allclose([heights[-1], qd[-1, 0]], [-0.55, 0], atol=1e-3)
    assert not touched[heights > -0.54].any()
    assert touched[-20:].all()


def test_an_arm_cannot_pass_through_itself():
    """Two balls of radius 0.1 m on the same 1 m circle meet at a chord of 0.2 m."""
    parts = [
        (ball("first", X, 0.1), {"axis": Z}),
        (Link("hub"), {"axis": Y, "friction": 100.0}),
        (ball("second", X, 0.1), {"axis": Z, "damping": 2.0}),
    ]
    q, _, touched = run(Simulator(rigs.chain(parts, gravity=0)), [0, 0, 1.0], 0, [0, 0, -2.0], steps=80)
    assert_allclose([q[:, 2].min(), q[-1, 2]], 2 * np.arcsin(0.1), atol=2e-3)
    assert not touched[q[:, 2] > 0.21].any()
    assert touched[-10:].all()


@pytest.mark.parametrize(("gap", "touches"), [(-1e-4, True), (3e-3, False)])
def test_a_graze_in_the_middle_of_a_step_counts_and_a_near_miss_does_not(gap, touches):
    """A ball passes a post at 10 m/s, and is nearest to it when the third physics step starts."""
    post = Link("base", collisions=[Shape("sphere", (0.01,), pose(X + (0.02 + gap) * Z))])
    parts = [(Link("hub"), {"axis": Z}), (ball("bob", X, 0.01), {"axis": Y})]
    arm, start = rigs.chain(parts, gravity=0, base=post), ([-0.1, 0], [10.0, 0], 0)
    by_physics_step = run(Simulator(arm, 0.005, substeps=1), *start, steps=4)[2]
    assert by_physics_step.tolist() == [False, False, touches, False]
    assert run(Simulator(arm), *start)[2][0] == touches


def test_ignored_pairs_stay_ignored_after_other_contacts():
    post = Link("base", collisions=[Shape("sphere", (0.1,), pose(X))])
    parts = [(Link("hub"), {"axis": Z}), (ball("bob", X, 0.05), {"axis": Y})]
    solid = rigs.chain(parts, gravity=0, base=post, floor=-0.55)
    in_post, in_floor = np.array([0.05, 0.0]), np.array([0.0, 0.6])
    assert Simulator(solid).touching_pairs(in_post) == {("base", "bob")}

    for ignored, inside, blocked in (
        (("base", "bob"), in_post, in_floor),
        (("bob", "floor"), in_floor, in_post),
    ):
        simulator = Simulator(Arm(replace(solid.description, ignored_pairs=[ignored]), gravity=0))
        for _ in range(2):
            q, _, touched = run(simulator, inside, 0, 0)
            assert_array_equal(q[0], inside)
            assert not touched[0]
            assert not simulator.collides(inside[None])
            assert run(simulator, blocked, 0, 0)[2][0]


@pytest.mark.parametrize("friction", [0.0, 0.1])
def test_a_step_is_the_same_whatever_came_before(friction):
    arm, random = rigs.light_wrist(friction=friction), np.random.default_rng(0)
    used = Simulator(arm)
    visited = [state[:2] for state in rigs.shake(used, "uniform", arms=8, steps=200)]
    visited.append((arm.random_poses(200), np.zeros((200, 5))))  # some of them deep in a collision
    q, qd = (np.concatenate(column) for column in zip(*visited, strict=True))
    torque = arm.effort * random.uniform(-1, 1, q.shape)
    expected = Simulator(arm).step(q, qd, torque)
    pairs = set().union(*(used.touching_pairs(row) for row in q[expected[2]]))
    assert ("floor", "hand") in pairs, "the hand is the body of several shapes"
    assert any("floor" not in pair for pair in pairs)

    order = random.permutation(len(q))
    for result, wanted in zip(used.step(q[order], qd[order], torque[order]), expected, strict=True):
        assert_array_equal(result, wanted[order])
