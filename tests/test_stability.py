"""No arm blows up, however it is driven."""

import csv
from pathlib import Path

import numpy as np
import physics_rigs as rigs
import pytest

from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm
from reacharm.robot.simulator import Simulator

STYLES = ["uniform", "bang-bang", "computed"]
ROBOTS = Path(__file__).parents[2] / "shared/robots"
OPTIONS = {"ur5e": {"xacro_args": {"ur_type": "ur5e", "name": "ur"}}, "yumi_dual": {"tip": "gripper_r_base"}}


def real_arms():
    configs = {name: ArmConfig(urdf=name) for name in ("kuka", "panda", "xarm6")}
    if not ROBOTS.exists():
        missing = pytest.param(None, marks=pytest.mark.skip(reason=f"{ROBOTS} is absent"))
        return [*(pytest.param(config, id=name) for name, config in configs.items()), missing]
    with (ROBOTS / "INDEX.tsv").open(encoding="utf-8") as index:
        for row in csv.DictReader(index, delimiter="\t"):
            configs[row["name"]] = ArmConfig(urdf=str(ROBOTS / row["entry"]), **OPTIONS.get(row["name"], {}))
    return [pytest.param(config, id=name) for name, config in configs.items()]


def shaken(simulator, style, arms, steps):
    """For each step: the highest ratio of speed to limit, the furthest past a stop, and touched."""
    arm = simulator.arm
    q, qd, touched = map(np.array, zip(*rigs.shake(simulator, style, arms, steps), strict=True))
    past_stop = np.maximum(q - arm.upper, arm.lower - q) * ~arm.continuous
    return (abs(qd) / arm.speed).max(axis=-1), past_stop.max(axis=-1), touched


@pytest.mark.parametrize("style", STYLES)
def test_arm3_is_flung_no_faster_than_momentum_allows(style):
    """When the shoulder hits its stop, the forearm whips on at up to 3.6 times the elbow's limit."""
    ratio, past_stop, touched = shaken(Simulator(rigs.arm3()), style, arms=16, steps=150)
    assert ratio.max() < 4.5
    assert past_stop.max() < 0.06
    assert not touched.any()


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("damping", "friction"), [(0.7, 0.0), (0.0, 0.05)])
def test_strong_drives_hold_a_light_wrist_to_its_speed_limit(style, damping, friction):
    simulator = Simulator(rigs.light_wrist(1e3, damping, friction))
    ratio, past_stop, touched = shaken(simulator, style, arms=8, steps=100)
    assert touched.any()
    assert (past_stop > 0).any()
    assert ratio[~touched].max() < 1.11
    assert ratio.max() < 12
    assert past_stop.max() < 0.2


def test_a_limp_arm_gains_no_energy_as_it_falls_onto_its_stops_and_the_floor():
    arm = rigs.light_wrist(damping=0.05)
    simulator, table = Simulator(arm), arm.body_table

    def energy(q, qd):
        poses = arm.body_poses(q)
        heights = (poses[..., 2, :3] * table["center"]).sum(axis=-1) + poses[..., 2, 3]
        return np.einsum("ti,tij,tj->t", qd, arm.mass_matrix(q), qd) / 2 + 9.81 * heights @ table["mass"]

    for start in rigs.free_poses(simulator, 4, np.random.default_rng(0)):
        q, qd, _ = rigs.run(simulator, start, 0, 0, steps=100)
        energies = energy(q, qd)
        assert np.diff(energies).max() < 0.05
        assert energies[-1] < energies[0] - 0.5


@pytest.mark.parametrize("config", real_arms())
def test_real_arms_stay_bounded(config):
    simulator = Simulator(load_arm(config))
    for style in STYLES:
        ratio, past_stop, _ = shaken(simulator, style, arms=3, steps=60)
        assert ratio.max() < 25  # an impact does fling a weak wrist
        assert np.median(ratio) < 1.2
        assert past_stop.max() < 0.4
