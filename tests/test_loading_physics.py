"""What PyBullet gets silently wrong when it loads a file, measured in the simulator."""

from contextlib import closing

import numpy as np
import pytest
from urdf_samples import (
    LIMIT,
    box,
    check_against_pinocchio,
    frame,
    inertial,
    joint,
    limb,
    link,
    load,
    numbers,
    repaired,
    rig,
    robot,
)

from reacharm.robot.simulator import Simulator

STEP = 1 / 240


def felt_inertia(arm, torque=1.0):
    """From the speed that a torque gives in one physics step."""
    with closing(Simulator(arm, STEP, substeps=1)) as simulator:
        _, qd, _ = simulator.step(np.zeros((1, 1)), np.zeros((1, 1)), np.array([[torque]]))
    return torque * STEP / qd.item()


def test_the_files_inertia_counts_and_an_empty_frame_weighs_nothing(tmp_path):
    arm = load(tmp_path, rig(inertial() + box("2 2 2") + box("2 2 2", tag="visual")), floor="none")
    assert felt_inertia(arm) == pytest.approx(0.1)
    assert arm.description.repairs == []


@pytest.mark.parametrize("moments", [(0.01, 0.01, 0.1), (0.1, 0.1, -0.1), (0, 0, 0), ("nan", 1, 1)])
def test_an_impossible_inertia_becomes_that_of_the_shape(tmp_path, moments):
    arm = load(tmp_path, rig(inertial(2.0, moments) + box("0.3 0.4 0.1")))
    assert felt_inertia(arm) == pytest.approx(2.0 * (0.3**2 + 0.4**2) / 12)
    assert repaired(arm, "impossible inertia", "rotor")


def test_a_thin_plate_rounded_past_the_bound_keeps_its_inertia(tmp_path):
    arm = load(tmp_path, rig(inertial(1.0, (0.03333, 0.06666, 0.1))))
    assert felt_inertia(arm) == pytest.approx(0.1, rel=1e-3)
    assert arm.description.repairs == []


def test_an_axis_is_normalised(tmp_path):
    arm = load(tmp_path, rig(axis="0 0 2"))
    assert felt_inertia(arm) == pytest.approx(0.1)
    assert repaired(arm, "unit length", "spin")


def test_a_long_line_is_not_cut(tmp_path):
    for padding in range(8191 - 130, 8191 - 100, 3):
        text = rig(" " * padding + inertial(1234.0, xyz="1 0 0")).replace("\n", "")
        assert felt_inertia(load(tmp_path, text, mass_unit="kg")) == pytest.approx(1234.1)


def test_an_edit_counts_and_nothing_is_printed(tmp_path, capfd):
    assert felt_inertia(load(tmp_path, rig())) == pytest.approx(0.1)
    assert felt_inertia(load(tmp_path, rig(inertial(moments=(1, 1, 1))))) == pytest.approx(1.0)
    assert capfd.readouterr() == ("", "")


def test_a_follower_follows_through_another_mimic_and_is_no_action(tmp_path):
    arm = load(
        tmp_path,
        link("base"),
        limb("base", "a", axis="0 0 1"),
        limb("a", "b", axis="0 0 1", inside=LIMIT + '<mimic joint="a_joint" multiplier="2" offset="0.1"/>'),
        limb(
            "b", "c", axis="0 0 1", inside=LIMIT + '<mimic joint="b_joint" multiplier="-0.25" offset="0.2"/>'
        ),
        frame("tool", "c", "1 0 0"),
    )
    assert arm.joint_names == ["a_joint"]
    angle = 1.5 + (2 * 1.5 + 0.1) + (-0.25 * (2 * 1.5 + 0.1) + 0.2)
    np.testing.assert_allclose(arm.forward_kinematics([1.5]), [np.cos(angle), np.sin(angle), 0.9])
    assert felt_inertia(arm) == pytest.approx(0.1 * (1 + 3**2 + 2.5**2), rel=0.02)
    assert repaired(arm, "mimic's range", "b_joint")


def test_a_continuous_joint_ignores_its_range_and_takes_the_short_way(tmp_path):
    arm = load(tmp_path, rig(kind="continuous"))
    with closing(Simulator(arm)) as simulator:
        q, _, _ = simulator.step(np.array([[1.99]]), np.array([[5.0]]), np.zeros((1, 1)))
    assert q.item() == pytest.approx(2.09)
    assert arm.difference(np.array([3.0]), np.array([-3.0])) == pytest.approx(6 - 2 * np.pi)
    assert repaired(arm, "continuous", "spin")


@pytest.mark.parametrize("limit", ["", '<limit lower="0" upper="0" effort="0" velocity="0"/>', "<limit/>"])
def test_a_joint_with_no_usable_limits_moves(tmp_path, limit):
    arm = load(tmp_path, rig(inside=limit))
    assert (arm.lower, arm.upper) == (-np.pi, np.pi)
    with closing(Simulator(arm, period=0.5, substeps=120)) as simulator:
        q, _, _ = simulator.step(np.zeros((1, 1)), np.zeros((1, 1)), arm.effort[None])
    assert q.item() > 0.5
    assert all(repaired(arm, words, "spin") for words in ("range", "speed", "effort"))


def test_an_endless_range_is_continuous(tmp_path):
    assert load(
        tmp_path, rig(inside='<limit lower="-1e16" upper="1e16" effort="1" velocity="1"/>')
    ).continuous


def test_a_joint_that_moves_no_mass_gets_some(tmp_path):
    arm = load(tmp_path, rig(""))
    assert 0 < felt_inertia(arm, torque=1e-4) == pytest.approx(arm.mass_matrix([0.0]).item())
    assert repaired(arm, "a little inertia", "rotor")


def test_an_empty_link_inside_a_universal_joint_stays_empty(tmp_path):
    parts = link("base"), limb("base", "cross", body="", axis="1 0 0"), limb("cross", "rod", length=0)
    arm = load(tmp_path, *parts, frame("tool", "rod", "0 0 1"))
    assert arm.description.repairs == []
    with closing(Simulator(arm, STEP, substeps=1)) as simulator:
        _, qd, _ = simulator.step(np.zeros((1, 2)), np.zeros((1, 2)), np.ones((1, 2)))
    np.testing.assert_allclose(qd, STEP / 0.1)


@pytest.mark.parametrize("seed", range(25))
def test_random_chains_agree_with_pinocchio(tmp_path, seed):
    random = np.random.default_rng(seed)

    def three(size):
        return numbers(random.uniform(-size, size, 3))

    def body():
        spread = random.uniform(0.001, 0.05, 3)
        return inertial(random.uniform(0.1, 5), spread.sum() - spread, three(0.2), three(3))

    parts, count = [link("link0", body())], random.integers(1, 9)
    for index in range(1, count + 1):
        kind = random.choice(["revolute", "continuous", "prismatic", "fixed"][: 3 if index == 1 else 4])
        inside = LIMIT + f'<dynamics damping="{random.uniform()}" friction="{random.uniform()}"/>'
        placement = {"xyz": three(0.3), "rpy": three(3), "axis": three(2), "inside": inside}
        parts += [
            link(f"link{index}", body()),
            joint(f"j{index}", f"link{index - 1}", f"link{index}", kind, **placement),
        ]
    parts += [link("side", body()), joint("held", "link1", "side", xyz=three(0.3), rpy=three(3))]
    parts.append(frame("tool", f"link{count}", three(0.3)))
    random.shuffle(parts)
    arm = load(tmp_path, *parts, floor="none")
    assert arm.description.tip == "tool"
    check_against_pinocchio(arm, robot(*parts))

    q, rest = arm.random_poses(1) * 0.9, np.zeros((1, arm.joint_count))
    torque = np.full_like(q, 50.0)
    with closing(Simulator(arm, 1e-4, substeps=1)) as simulator:
        _, qd, _ = simulator.step(q, rest, torque)
    expected = arm.forward_dynamics(q, np.sign(qd) * 1e-9, torque)
    np.testing.assert_allclose(qd / 1e-4, expected, atol=0.02 * abs(expected).max())
