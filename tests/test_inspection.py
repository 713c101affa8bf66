"""The report on an arm, against torques and lengths worked out by hand."""

import json
import tomllib

import pytest
from urdf_samples import box, frame, inertial, limb, link, load, real_config

from reacharm.robot.config import ArmConfig
from reacharm.robot.inspection import report, tip_advice, weakness
from reacharm.robot.loading import load_arm


def pendulum(effort, speed=1):
    """1 kg at 1 m, turning all the way round, which needs 9.81·|sin q| N·m."""
    limit = f'<limit effort="{effort}" velocity="{speed}"/>'
    rod = limb("base", "arm/rod", body=inertial(xyz="0 0 1"), kind="continuous", inside=limit)
    return link("base") + rod + frame("tool", "arm/rod", "0 0 1")


def overrides_in(message):
    return tomllib.loads(message.split("\n", 1)[1])["arm"]


# The load exceeds 9.81·cos(s·π/2) in a share s of poses: 2% and 10% here.
@pytest.mark.parametrize(("effort", "weak"), [(9.805, False), (9.689, True)])
def test_too_weak_means_overloaded_in_over_five_percent_of_poses(tmp_path, effort, weak):
    assert (weakness(load(tmp_path, pendulum(effort))) is not None) == weak


def test_the_suggested_override_mends_a_weak_arm(tmp_path):
    message = weakness(load(tmp_path, pendulum(2)))
    assert "9.81 N·m" in message
    mended = load(tmp_path, pendulum(2), **overrides_in(message))
    assert weakness(mended) is None
    assert 1.5 * 9.81 < mended.effort.item() < 5 * 9.81


def test_the_override_leaves_estimated_masses_as_they_were():
    config = real_config("abb_irb5400")
    weak = load_arm(config)
    mended = load_arm(ArmConfig.parse(config.model_dump() | overrides_in(weakness(weak))))
    assert weakness(mended) is None
    assert report(mended)["links"] == report(weak)["links"]


def test_the_report_is_json_with_the_arms_numbers(tmp_path):
    facts = json.loads(json.dumps(report(load(tmp_path, pendulum(30))), allow_nan=False))
    (joint,) = facts["joints"]
    assert (joint["name"], joint["lower"], joint["effort"]) == ("arm/rod_joint", None, 30)
    assert joint["gravity_load"] == pytest.approx(9.81, rel=1e-3)
    assert facts["reach"] == pytest.approx(1.0, rel=1e-3)
    assert (facts["tip"], facts["moving_mass"], facts["warnings"]) == ("tool", 1.0, [])


@pytest.mark.parametrize(("effort", "speed", "kind"), [(1000, 1, "Effort"), (60, 1000, "Speed")])
def test_placeholder_limits_are_named(tmp_path, effort, speed, kind):
    (warning,) = report(load(tmp_path, pendulum(effort, speed)))["warnings"]
    assert warning.startswith(kind)
    assert "placeholders: arm/rod_joint" in warning


@pytest.mark.parametrize("name", ["xarm6", "ur5e"])
def test_a_good_arm_gets_no_warning(name):
    assert report(load_arm(real_config(name)))["warnings"] == []


def test_the_top_of_a_quill_is_not_its_end(tmp_path):
    quill = inertial() + box("0.02 0.02 0.4", "0 0 0.2")
    parts = link("base"), limb("base", "a"), limb("a", "b", body=quill, kind="prismatic", axis="0 0 1")
    assert tip_advice(load(tmp_path, *parts, frame("tool", "b"))) is None


def test_a_hand_past_the_tip_gets_an_offset_that_ends_the_advice(tmp_path):
    parts = (
        link("base"),
        limb("base", "a"),
        limb("a", "hand", body=inertial() + box("0.02 0.04 0.2", "0 0 0.1")),
    )
    arm = load(tmp_path, *parts)
    assert tip_advice(arm).endswith("--tip-offset 0 0 0.2")
    assert [joint["moves_tip"] for joint in report(arm)["joints"]] == [True, False]
    assert tip_advice(load(tmp_path, *parts, tip_offset=(0, 0, 0.1))) is None
