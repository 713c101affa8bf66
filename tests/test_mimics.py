"""Mimic joints in series, with a massless link between them, as on a palletiser."""

from contextlib import closing

import numpy as np
import pytest
from physics_reference import Reference
from physics_rigs import run
from urdf_samples import LIMIT, box, frame, inertial, joint, link, load

from reacharm.robot.arm import Perturbation
from reacharm.robot.simulator import Simulator
from reacharm.robot.simulator.randomized import RandomizedSimulator

START = np.array([[0.5, 0.3]])


@pytest.fixture(params=[0.1, 3.0], ids=["light head", "heavy head"])
def palletiser(tmp_path, request):
    def hinge(name, parent, xyz, leader=None):
        mimic = f'<mimic joint="{leader}" multiplier="-1"/>' if leader else ""
        return joint(f"to_{name}", parent, name, xyz=xyz, axis="0 1 0", inside=LIMIT + mimic)

    return load(
        tmp_path,
        link("base") + link("upper", inertial(0.3, (1e-3, 1e-3, 1e-4), "0 0 0.1")) + link("level"),
        link("fore", inertial(0.2, (1e-4, 7e-4, 7e-4), "0.1 0 0")),
        link("head", inertial(request.param, [3e-5] * 3, "0.05 0 0") + box("0.02 0.02 0.02", "0.05 0 0")),
        hinge("upper", "base", "0 0 0.1") + hinge("level", "upper", "0 0 0.2", "to_upper"),
        hinge("fore", "level", "0 0 0") + hinge("head", "fore", "0.2 0 0", "to_fore"),
        frame("tool", "head", "0.05 0 -0.01"),
    )


def test_it_holds_still(palletiser):
    with closing(Simulator(palletiser)) as simulator:
        q, qd = START, 0 * START
        for _ in range(50):
            q, qd, _ = simulator.step(q, qd, palletiser.computed_torque(q, qd, 0 * q, simulator.period))
    assert np.linalg.norm(palletiser.forward_kinematics(q) - palletiser.forward_kinematics(START)) < 1e-6


def test_it_moves_as_pinocchio_says(palletiser):
    reference, qd = Reference(palletiser), np.array([0.5, -0.5])
    torque = reference.rigid_torque(START[0], qd, np.array([-2.0, 3.0]))
    with closing(Simulator(palletiser)) as simulator:
        q = run(simulator, START, qd, torque, steps=10)[0][-1]
    expected = reference.after(0.2, START[0], qd, torque)[0]
    assert np.linalg.norm(reference.tip(q) - reference.tip(expected)) < 1e-3


def test_it_presses_on_the_floor_without_giving_way(palletiser):
    q, qd = np.array([[1.2, 0.0]]), 0 * START
    with closing(Simulator(palletiser)) as simulator:
        for _ in range(60):
            down = palletiser.jacobian(q)[:, 2] * -20  # newtons
            q, qd, touched = simulator.step(q, qd, palletiser.gravity_torque(q) + down)
    assert touched.all()
    assert palletiser.forward_kinematics(q)[0, 2] == pytest.approx(0, abs=1e-4)


def test_the_ballast_does_not_vary_with_the_masses(palletiser):
    deviation = Perturbation(np.full(4, 1.5), 0.0, np.ones(2), np.zeros(2), np.ones(2))
    heavier, wanted = palletiser.perturbed(deviation), np.array([[1.0, -1.0]])
    with closing(RandomizedSimulator(palletiser, 0.002)) as simulator:
        simulator.vary(0, deviation)
        _, qd, _ = simulator.step(START, 0 * START, heavier.inverse_dynamics(START, 0 * START, wanted))
    np.testing.assert_allclose(qd / 0.002, wanted, atol=1e-3)
