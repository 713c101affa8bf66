"""The tip, held joints, shapes, masses, the floor and the user's overrides."""

from contextlib import closing

import numpy as np
import pytest
import trimesh
from urdf_samples import (
    LIMIT,
    box,
    frame,
    inertial,
    joint,
    limb,
    link,
    load,
    mesh,
    repaired,
    rig,
    shape,
    write,
)

from reacharm.common.errors import InputError
from reacharm.robot.inspection import weakness
from reacharm.robot.simulator import Simulator

ARM = link("base") + limb("base", "a", "b", "c")
BAR = box("0.1 0.1 0.4", "0 0 0.2")


def fingers(*names):
    return "".join(limb("c", name, length=0.05) for name in names)


def mimic(leader, multiplier=1):
    return f'{LIMIT}<mimic joint="{leader}" multiplier="{multiplier}"/>'


def touching(arm, q):
    with closing(Simulator(arm)) as simulator:
        return simulator.touching_pairs(np.array(q, float))


@pytest.mark.parametrize(
    ("extras", "tip"),
    [
        ("", "c"),
        (frame("flange", "c") + frame("tool0", "flange") + frame("ft_frame", "c", "0 0 1"), "tool0"),
        (frame("tool0", "c") + frame("myTCP", "tool0", "0 0 0.1"), "myTCP"),
        (frame("near", "c", "0 0 0.1") + frame("far", "c", "0 0 0.2"), "far"),
        (frame("wrist_camera", "c", "0 0 0.5") + frame("tool_rack", "base", "3 0 0"), "c"),
        (frame("claw_support", "c", "0 0 0.1"), "claw_support"),
        (frame("claw", "c", "0 0 0.1"), "claw"),
        (frame("gripper", "c", "0 0 0.1") + frame("hand_range", "c", "0 0 0.2"), "gripper"),
        (fingers("moving_jaw"), "c"),
        (fingers("clamp") + frame("tool0", "c"), "tool0"),
        (fingers("left", "right") + frame("left_tip", "left") + frame("right_tip", "right"), "c"),
        (fingers("finger_1", "finger_2") + frame("ee_link", "c", "0 0 0.1"), "ee_link"),
        (limb("base", "wheel_1") + limb("base", "wheel_2"), "c"),
        (limb("b", "camera_pan", "camera_tilt"), "c"),
    ],
    ids=lambda value: value if 0 < len(value) < 20 else "",
)
def test_the_tip_is_where_a_person_would_find_it(tmp_path, extras, tip):
    arm = load(tmp_path, ARM, extras)
    assert (arm.description.tip, arm.joint_names) == (tip, ["a_joint", "b_joint", "c_joint"])


@pytest.mark.parametrize("hand", ["claw_support", "claw"])
def test_the_joint_that_carries_a_claw_is_the_arms(tmp_path, hand):
    jaws = "".join(limb(hand, f"claw_{side}", length=0.05) for side in ("left", "right"))
    assert load(tmp_path, ARM, limb("c", hand), jaws).description.tip == hand


def test_a_word_in_every_name_does_not_make_fingers(tmp_path):
    assert load(tmp_path, link("base"), limb("base", "finger_a", "finger_b", "finger_c")).joint_count == 3


def test_two_arms_are_a_choice_for_the_user(tmp_path):
    parts = (
        link("base"),
        limb("base", "torso"),
        limb("torso", "l1", "l2", "l3"),
        limb("torso", "r1", "r2", "r3"),
    )
    with pytest.raises(InputError, match="--tip: l3, r3"):
        load(tmp_path, *parts)
    assert load(tmp_path, *parts, tip="r3").joint_names == ["torso_joint", "r1_joint", "r2_joint", "r3_joint"]


def test_a_tip_offset_is_in_the_tips_frame(tmp_path):
    arm = load(tmp_path, ARM, tip_offset=(0, 0, 0.2))
    np.testing.assert_allclose(arm.forward_kinematics([0, 0, np.pi / 2]), [0.2, 0, 0.9], atol=1e-12)


def test_a_tip_that_nothing_moves_goes_to_the_end_of_its_link(tmp_path):
    arm = load(tmp_path, link("base"), limb("base", "a", body=BAR))
    np.testing.assert_allclose(arm.forward_kinematics([np.pi / 2]), [0.4, 0, 0.3], atol=1e-12)
    assert repaired(arm, "Moved the tip", "a")


def test_a_gripper_is_held_within_its_limits_and_keeps_its_mass(tmp_path):
    slide = {"kind": "prismatic", "axis": "1 0 0"}
    arm = load(
        tmp_path,
        rig(),
        link("finger_1", inertial(2.0)) + link("finger_2", inertial(3.0)),
        joint("open", "rotor", "finger_1", inside='<limit lower="0.1" upper="0.2"/>', **slide),
        joint("mirror", "rotor", "finger_2", inside=mimic("open", -2), **slide),
    )
    assert arm.mass_matrix([0.0]).item() == pytest.approx(0.3 + 2 * 0.1**2 + 3 * 0.2**2)


def test_a_motor_beside_the_chain_is_driven_if_the_chain_follows_it(tmp_path):
    parts = link("base"), limb("base", "crank"), limb("base", "bar", inside=mimic("crank_joint", -1))
    arm = load(tmp_path, *parts, frame("tool", "bar", "0 0 1"))
    assert arm.joint_names == ["crank_joint"]
    np.testing.assert_allclose(arm.forward_kinematics([np.pi / 2]), [-1, 0, 0.3], atol=1e-12)


def test_overrides_and_locks(tmp_path):
    values = {"effort": 7, "speed": 2, "range": (-0.5, 1), "damping": 0.3, "friction": 0.4}
    arm = load(
        tmp_path, ARM, joints={"a_joint": values, "b_joint": {"lock": np.pi / 2}}, links={"c": {"mass": 4}}
    )
    assert arm.joint_names == ["a_joint", "c_joint"]
    first = [getattr(arm, key)[0] for key in ("effort", "speed", "lower", "upper", "damping", "friction")]
    assert first == [7, 2, -0.5, 1, 0.3, 0.4]
    np.testing.assert_allclose(arm.forward_kinematics([0, 0]), [0.3, 0, 0.6], atol=1e-12)
    assert arm.gravity_torque([0, 0])[0] == pytest.approx(-4 * 9.81 * 0.3)
    assert arm.mass_matrix([0, 0])[1, 1] == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("geometry", "surface"),
    [
        ('<box size="0.1 0.2 0.3"/>', trimesh.creation.box((0.1, 0.2, 0.3))),
        ('<cylinder radius="0.1" length="0.5"/>', trimesh.creation.cylinder(0.1, 0.5, sections=200)),
        ('<sphere radius="0.1"/>', trimesh.creation.icosphere(4, 0.1)),
    ],
)
def test_a_missing_inertial_is_that_of_the_filled_shapes(tmp_path, geometry, surface):
    arm = load(tmp_path, rig(shape(geometry, "0.5 0.3 0") + box("0.1 0.1 0.1")))
    both = surface.copy().apply_translation((0.5, 0.3, 0)) + trimesh.creation.box((0.1, 0.1, 0.1))
    both.density = 1200
    rotor = arm.description.links["rotor"]
    assert rotor.mass == pytest.approx(both.mass, rel=0.01)
    np.testing.assert_allclose(rotor.center, both.center_mass, atol=1e-3)
    np.testing.assert_allclose(rotor.inertia, both.moment_inertia, rtol=0.01, atol=1e-6)


@pytest.mark.parametrize(("effort", "weak"), [(0, False), (20, False), (5, False), (0.5, True)])
def test_estimated_masses_give_way_to_the_motors_but_only_so_far(tmp_path, effort, weak):
    # At the usual density the bar weighs 4.8 kg and needs 9.4 N·m.
    limit = f'<limit lower="-2" upper="2" effort="{effort}" velocity="1"/>'
    arm = load(
        tmp_path, link("base"), limb("base", "a", body=BAR, inside=limit), frame("tool", "a", "0 0 0.4")
    )
    assert (weakness(arm) is not None) == weak
    assert (arm.description.links["a"].mass == pytest.approx(4.8)) == (effort != 5)


def test_a_visual_stops_at_the_floor(tmp_path):
    arm = load(
        tmp_path, link("base"), limb("base", "a", body=inertial() + BAR.replace("collision", "visual"))
    )
    assert (touching(arm, [0]), touching(arm, [3])) == (set(), {("a", "floor")})
    assert repaired(arm, "visual shape for collisions", "a")


def test_missing_meshes_become_tubes_from_joint_to_joint(tmp_path):
    body = inertial() + mesh("package://gone/link.stl")
    arm = load(tmp_path, link("base", body), limb("base", "a", "b", body=body), frame("tool", "b", "0 0 0.3"))
    assert repaired(arm, "tubes", "base, a, b")
    assert all(arm.description.links[name].visuals for name in ("base", "a", "b"))
    assert (touching(arm, [1.5, 0.5]), touching(arm, [2, 1])) == (set(), {("b", "floor")})


def test_only_pairs_that_always_overlap_are_ignored(tmp_path):
    ball = inertial() + shape('<sphere radius="0.1"/>')
    parts = link("base", box("0.3 0.3 0.1", "0 0 -0.5")), limb("base", "a", "b", "c", length=0.05, body=ball)
    arm = load(tmp_path, *parts, limb("c", "d", body=inertial() + box("0.1 0.1 2", "0 0 1")))
    assert arm.description.ignored_pairs == [("a", "c")]
    assert ("d", "floor") in touching(arm, [2, 0, 0, 1])


def test_the_floor_is_at_the_bases_lowest_point_unless_set(tmp_path):
    parts = link("floor", shape('<sphere radius="0.2"/>', "0 0 0.05")), limb("floor", "a", "b")
    assert load(tmp_path, *parts).description.floor == pytest.approx(-0.15)
    assert load(tmp_path, *parts, floor=-1).description.floor == -1
    assert load(tmp_path, *parts, floor="none").description.floor is None


@pytest.mark.parametrize(("roll", "floor"), [(0, 2.0), (np.pi, None)])
def test_an_arm_on_the_ceiling_has_no_floor(tmp_path, roll, floor):
    mount = link("world") + joint("mount", "world", "base", "fixed", "0 0 2", rpy=f"{roll} 0 0")
    parts = link("base", box("0.2 0.2 0.3", "0 0 0.15")), limb("base", "a", "b", "c", kind="continuous")
    assert load(tmp_path, mount, *parts).description.floor == floor


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae"])
def test_a_mesh_is_scaled_mirrored_and_made_light(tmp_path, suffix):
    ball = trimesh.creation.icosphere(5 if suffix == "stl" else 2, 100).apply_translation((200, 0, 0))
    write(tmp_path / f"ball.{suffix}", ball.export(file_type=suffix))
    arm = load(tmp_path, rig(mesh(f"ball.{suffix}", "-0.001 0.001 0.001")))
    rotor = arm.description.links["rotor"]
    hull, visual = (trimesh.load_mesh(part.mesh) for part in rotor.collisions + rotor.visuals)
    assert len(hull.vertices) <= 100
    assert len(visual.faces) <= 5000
    for surface in (hull, visual):
        np.testing.assert_allclose(surface.bounds, [[-0.3, -0.1, -0.1], [-0.1, 0.1, 0.1]], atol=0.003)
        assert surface.volume == pytest.approx(4 / 3 * np.pi * 0.1**3, rel=0.12)
    assert rotor.mass == pytest.approx(1200 * hull.volume)


def test_a_dae_keeps_its_unit_and_colours(tmp_path):
    cubes = [trimesh.creation.box((20, 20, 20)).apply_translation((x, 0, 0)) for x in (0, 20)]
    for cube, color in zip(cubes, [(255, 0, 0, 255), (0, 0, 255, 255)], strict=True):
        material = trimesh.visual.material.PBRMaterial(baseColorFactor=color)
        cube.visual = trimesh.visual.TextureVisuals(np.zeros((8, 2)), material)
    text = trimesh.exchange.dae.export_collada(cubes).decode()
    write(tmp_path / "part.dae", text.replace("<up_axis>", '<unit name="centimeter" meter="0.01"/><up_axis>'))
    rotor = load(tmp_path, rig(mesh("part.dae", tag="visual"))).description.links["rotor"]
    assert {visual.color for visual in rotor.visuals} == {(1, 0, 0, 1), (0, 0, 1, 1)}
    assert rotor.mass == pytest.approx(1200 * 0.4 * 0.2 * 0.2)


def test_the_hollow_of_a_bent_part_stays_open(tmp_path):
    post = trimesh.creation.box(bounds=[(-0.05, -0.05, 0), (0.05, 0.05, 1)])
    beam = trimesh.creation.box(bounds=[(0.05, -0.05, 0.9), (1, 0.05, 1)])
    (post + beam).subdivide().subdivide().export(tmp_path / "gallows.stl")
    ball = inertial() + shape('<sphere radius="0.05"/>', "0.4 0 0")
    parts = (
        link("base", mesh("gallows.stl")),
        limb("base", "a", length=0.7),
        limb("a", "b", length=0, body=ball),
    )
    arm = load(tmp_path, *parts, frame("tool", "b", "0.4 0 0"))
    assert (touching(arm, [0, 0]), touching(arm, [0, -0.6])) == (set(), {("b", "base")})
