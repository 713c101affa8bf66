"""Finding grippers, and fitting a table to an arm."""

import json

import numpy as np
import pytest
import trimesh
from gripper_samples import BARE, LINKAGE, ONE_JAW, PARALLEL, UNRELATED, load_sample
from urdf_samples import box, frame, link

from reacharm.common.errors import InputError
from reacharm.robot.config import ArmConfig
from reacharm.robot.inspection import report, save_picture
from reacharm.robot.loading import load_arm, open_arm, open_object, save_arm, save_object
from reacharm.robot.loading.geometry import solid
from reacharm.robot.objects import make_object
from reacharm.robot.tabletop import Tabletop, fit_tabletop, usual_object_size
from reacharm.robot.tool import Tool


def tip_in_hand(arm):
    body, pose = arm.bodies.placements[arm.description.tip]
    assert body == "palm"
    return pose


@pytest.mark.parametrize(
    ("text", "joint", "closed", "opening", "end"),
    [
        (PARALLEL, "slide_a", 0.0, 0.06, 0.08),
        (UNRELATED, "slide_a", 0.0, 0.06, 0.08),
        (LINKAGE, "swing_a", np.pi / 6, 0.05, 0.12),
    ],
    ids=["parallel", "unrelated", "linkage"],
)
def test_two_fingers_are_found(tmp_path, text, joint, closed, opening, end):
    arm, shut = load_sample(tmp_path, text), load_sample(tmp_path, text, "shut")
    gripper, size = arm.description.gripper, opening / 2
    assert (gripper.joint, arm.joint_names[5:], shut.joint_count) == (joint, [joint], 5)
    assert (gripper.closed, gripper.opening_m) == pytest.approx((closed, opening), abs=1e-5)
    assert usual_object_size(arm) == usual_object_size(shut) == size
    assert gripper.force == pytest.approx(10 * 1000 * size**3 * 9.81)  # the file says 1000, or 0
    np.testing.assert_allclose(
        abs(tip_in_hand(arm)[:3, 1:].T), [[0, 1, 0], [0, 0, 1], [0, 0, end - 0.3 * size]], atol=1e-5
    )
    assert load_sample(tmp_path, text, "held").description.gripper is None


def test_unrelated_fingers_move_as_mirror_images(tmp_path):
    arm = load_sample(tmp_path, UNRELATED)
    poses = dict(zip(arm.bodies.links, arm.body_poses([0, 0, 0, 0, 0, 0.02]), strict=True))
    assert (poses["a"][1, 3], poses["b"][1, 3]) == pytest.approx((0.025, -0.025))


def test_one_jaw_opens_until_it_no_longer_faces_the_other(tmp_path):
    arm = load_sample(tmp_path, ONE_JAW, tip="palm")
    gripper = arm.description.gripper
    assert (gripper.joint, gripper.closed, set(gripper.sides)) == (
        "bite",
        pytest.approx(0, abs=5e-3),
        {("jaw",), ("palm",)},
    )
    assert -np.pi / 3 - 0.06 < gripper.open < -np.pi / 3 + 0.06
    # Its pad begins about 6 cm from the hinge, whose axis lies half a thickness inside it.
    assert gripper.opening_m == pytest.approx(
        0.005 - 0.06 * np.sin(gripper.open) - 0.005 * np.cos(gripper.open), abs=2e-3
    )
    assert tip_in_hand(arm)[1, 3] == pytest.approx(0.7 * usual_object_size(arm), abs=1e-5)


def test_settings_override_what_is_found(tmp_path):
    arm = load_sample(tmp_path, UNRELATED, gripper_joint="slide_b", gripper_force=4, grasp_point=(0, 0, 0.06))
    assert (arm.joint_names[-1], arm.effort[-1], tip_in_hand(arm)[2, 3]) == (
        "slide_b",
        pytest.approx(8),
        0.06,
    )
    with pytest.raises(InputError, match="'slide_a' closes no finger"):
        load_sample(tmp_path, PARALLEL, gripper_joint="slide_a", gripper_closes="upper")
    with pytest.raises(InputError, match="only mimics 'slide_a'"):
        load_sample(tmp_path, PARALLEL, gripper_joint="slide_b")


def test_a_marker_between_the_fingers_is_no_obstacle(tmp_path):
    marker = frame("tcp", "palm", "0 0 0.07").replace(
        link("tcp"), link("tcp", box("0.01 0.01 0.01", tag="visual"))
    )
    assert len(load_sample(tmp_path, PARALLEL + marker).bodies.links["palm"].collisions) == 1


def test_an_arm_with_no_gripper_only_pushes(tmp_path):
    arm = load_sample(tmp_path, BARE, "shut")
    assert tip_in_hand(arm)[:3, 3] == pytest.approx([0, 0, 0.03 - 0.3 * usual_object_size(arm)], abs=1e-3)
    assert report(arm)["gripper"] is None
    with pytest.raises(InputError, match="no gripper, so it can reach and push but not pick"):
        load_sample(tmp_path, BARE)


def test_a_gripper_is_saved_reported_and_drawn(tmp_path):
    arm, held = load_sample(tmp_path, LINKAGE), load_sample(tmp_path, LINKAGE, "held")
    save_arm(arm, tmp_path / "saved")
    opened = open_arm(tmp_path / "saved")
    assert (opened.description.gripper, opened.joint_names) == (arm.description.gripper, arm.joint_names)
    facts = json.loads(json.dumps(report(held, arm)))["gripper"]
    assert (facts["joint"], facts["opening_m"], facts["approach"]) == ("swing_a", 0.05, [0, 0, 1])
    save_picture(held, tmp_path / "with.png", arm)
    save_picture(held, tmp_path / "without.png")
    assert (tmp_path / "with.png").read_bytes() != (tmp_path / "without.png").read_bytes()


def test_the_panda_gets_its_usual_scene_and_its_tool_goes_where_it_is_sent():
    arm = load_arm(ArmConfig(urdf="panda"), "driven")
    tabletop = Tabletop.model_validate_json(fit_tabletop(arm, usual_object_size(arm)).model_dump_json())
    assert (usual_object_size(arm), tabletop.side, round(tabletop.height, 3)) == (0.04, 0.3, 0)
    tool, rng, q = Tool(arm, tabletop), np.random.default_rng(0), np.tile(tabletop.home, (4, 1))
    for _ in range(50):
        points, yaws = (
            tabletop.region + rng.uniform((0, 0, 0.02), (0, 0, 0.17), (4, 3)),
            rng.uniform(*tool.yaw_range, 4),
        )
        q = tool.joint_targets(tool.joint_targets(q, points, yaws), points, yaws)
    np.testing.assert_allclose(arm.forward_kinematics(q), points, atol=1e-3)
    np.testing.assert_allclose(tool.yaw(q), yaws, atol=0.03)
    np.testing.assert_allclose(tool.opening(q), 0.08, atol=1e-3)
    np.testing.assert_allclose(tool.axes(q)[:, 2, 2], -1, atol=1e-3)
    for _ in range(5):  # it has not drifted
        q = tool.joint_targets(q, arm.forward_kinematics(tabletop.home), np.zeros(4))
    assert abs(q - tabletop.home).max() < 0.05


def test_an_arm_that_barely_reaches_the_floor_gets_a_table_clear_of_its_base():
    arm = load_arm(ArmConfig(urdf="arm3"), "shut")
    tabletop = fit_tabletop(arm, usual_object_size(arm))
    assert (tabletop.height > 0.05, tabletop.edges[0][0] > 0.08, tabletop.turns) == (True, True, False)
    assert tabletop.side >= 0.3 * arm.reach


def test_a_mesh_is_scaled_to_fit_keeps_its_hollow_and_is_saved(tmp_path):
    upright = trimesh.creation.box(bounds=[(0, 0, 10), (10, 20, 40)])
    (trimesh.creation.box(bounds=[(0, 0, 0), (40, 20, 10)]) + upright).export(tmp_path / "bracket.stl")
    thing = make_object(str(tmp_path / "bracket.stl"), 0.04, None, 0.5, (1, 0, 0, 1))
    assert thing.size == pytest.approx((0.04, 0.02, 0.04))
    assert thing.mass == pytest.approx(0.014, rel=0.15)  # its hull would weigh 0.023
    save_object(thing, tmp_path / "run")
    opened = open_object((tmp_path / "run").rename(tmp_path / "moved"))
    assert (opened.size, opened.mass, opened.friction) == (thing.size, thing.mass, 0.5)
    assert solid(list(opened.shapes))[0] == solid(list(thing.shapes))[0]


@pytest.mark.parametrize(
    ("shape", "size", "words"),
    [
        ("ball", 0.04, "neither a mesh file"),
        ("cube", (1, 2, 3), "Use a box"),
        ("box", (1, 2), "one positive length"),
    ],
)
def test_a_wrong_object_gets_a_sentence(shape, size, words):
    with pytest.raises(InputError, match=words):
        make_object(shape, size)
