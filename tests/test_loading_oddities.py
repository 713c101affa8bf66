"""Files in other units, on their side or loosely written: read right, or refused."""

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
    robot,
    shape,
    write,
)

from reacharm.common.errors import InputError
from reacharm.robot.config import ArmConfig
from reacharm.robot.files import packages, xacro_file
from reacharm.robot.loading import load_arm

CUBE = trimesh.creation.box((0.1, 0.1, 0.1))
CONFIGURATION = np.array([0.3, -0.5, 0.8])


def desk(metre=1.0, kilogram=1.0, limit=1.5, moments=None, solid=None):
    """A waist, a shoulder and an elbow, each with a bar of 1 kg and 30 cm. 1 m and 1 kg are written so."""
    moments = moments or np.array([0.0076, 0.0076, 0.0003]) * kilogram * metre**2
    middle, length = f"0 0 {0.15 * metre}", 0.3 * metre
    body = inertial(kilogram, moments, middle) + (
        solid or box(f"{0.04 * metre} {0.04 * metre} {length}", middle)
    )
    inside = f'<limit lower="{-limit}" upper="{limit}" effort="50" velocity="3"/>'
    return (
        link("base", body)
        + limb("base", "a", length=length, axis="0 0 1", body=body, inside=inside)
        + limb("a", "b", "c", length=length, body=body, inside=inside)
        + frame("tool", "c", f"0 0 {length}")
    )


def assert_is_the_desk(arm, folder, tolerance=1e-9):
    right = load(folder, desk(), file="right.urdf")
    for quantity in ("forward_kinematics", "gravity_torque", "mass_matrix"):
        ours, theirs = (getattr(each, quantity)(CONFIGURATION) for each in (arm, right))
        np.testing.assert_allclose(ours, theirs, atol=tolerance)
    np.testing.assert_allclose([arm.upper, arm.lower], [right.upper, right.lower])
    assert arm.description.floor == pytest.approx(0, abs=1e-6)


Y_UP = link("world") + joint("fix", "world", "base", "fixed", rpy=f"{-np.pi / 2} 0 0")
X_UP = link("world") + joint("fix", "world", "base", "fixed", rpy=f"0 {np.pi / 2} 0")


@pytest.mark.parametrize(
    ("text", "advice", "setting"),
    [
        (desk(metre=1000), "millimetres.*--length-unit mm", {"length_unit": "mm"}),
        (desk(metre=100), "centimetres.*--length-unit cm", {"length_unit": "cm"}),
        (desk(kilogram=1000), "grams.*--mass-unit g", {"mass_unit": "g"}),
        (Y_UP + desk(), "on its side.*--mount-rpy 1.5708 0 0", {"mount_rpy": (np.pi / 2, 0, 0)}),
        (X_UP + desk(), "on its side.*--mount-rpy 0 -1.5708 0", {"mount_rpy": (0, -np.pi / 2, 0)}),
    ],
    ids=["mm", "cm", "g", "y up", "x up"],
)
def test_a_doubtful_file_is_refused_with_the_setting_that_mends_it(tmp_path, text, advice, setting):
    with pytest.raises(InputError, match=advice):
        load(tmp_path, text)
    assert_is_the_desk(load(tmp_path, text, **setting), tmp_path)


@pytest.mark.parametrize(
    ("text", "repair", "tolerance"),
    [
        (desk(limit=np.degrees(1.5)), "degrees", 1e-9),
        (desk(limit=-1.5), "Swapped", 1e-9),
        (desk(moments=(7600, 7600, 300)), "kg·mm²", 1e-9),
        (desk(moments=(1, 1, 1)), "inertia from the shape", 1e-4),
        (desk(moments=(1e-9, 1e-9, 1e-9)), "inertia from the shape", 1e-4),
    ],
    ids=["degrees", "swapped", "kg mm2", "identity", "tiny"],
)
def test_a_file_with_one_sensible_reading_is_repaired(tmp_path, text, repair, tolerance):
    arm = load(tmp_path, text)
    assert_is_the_desk(arm, tmp_path, tolerance)
    assert repaired(arm, repair, "b")


@pytest.mark.parametrize("odd", [{"inside": LIMIT.replace('2"', '90"')}, {"rpy": "0 0 90"}])
def test_one_angle_in_degrees_is_the_users_to_settle(tmp_path, odd):
    with pytest.raises(InputError, match=r"looks like degrees.*--angle-unit deg"):
        load(tmp_path, rig(**odd))
    for unit, angle in [("deg", np.pi / 2), ("rad", 90)]:
        arm = load(tmp_path, rig(**odd), angle_unit=unit)
        tip = arm.forward_kinematics(arm.upper if "inside" in odd else [0])
        np.testing.assert_allclose(tip, [np.cos(angle), np.sin(angle), 0], atol=1e-12)


def test_a_mass_of_next_to_nothing_is_missing(tmp_path):
    arm = load(tmp_path, desk(kilogram=1e-9).replace('"tool">', f'"tool">{inertial(1e-9, (0, 0, 0))}'))
    assert arm.description.links["c"].mass == pytest.approx(1200 * 0.04 * 0.04 * 0.3)


@pytest.mark.parametrize(
    ("metre", "scale", "given"), [(1000, 1, None), (1, 0.001, None), (1000, 0.001, None), (100, 1, 0.01)]
)
def test_a_mesh_is_scaled_to_fit_the_arm(tmp_path, metre, scale, given):
    trimesh.creation.box(bounds=metre * np.array([(-0.02, -0.02, 0), (0.02, 0.02, 0.3)])).export(
        tmp_path / "bar.stl"
    )
    text = desk(solid=mesh("bar.stl", scale))
    if given:
        with pytest.raises(InputError, match=r"--mesh-scale 0\.01 if it is in centimetres"):
            load(tmp_path, text)
    (hull,) = load(tmp_path, text, mesh_scale=given).description.links["b"].collisions
    np.testing.assert_allclose(trimesh.load_mesh(hull.mesh).extents, [0.04, 0.04, 0.3], atol=1e-5)


@pytest.mark.parametrize(("pitch", "tip"), [(np.pi / 2, [1.2, 0, 0]), (np.pi, [0, 0, -1.2])])
def test_an_arm_on_a_wall_or_a_ceiling_has_no_floor(tmp_path, pitch, tip):
    arm = load(tmp_path, desk(), mount_rpy=(0, pitch, 0))
    np.testing.assert_allclose(arm.forward_kinematics([0, 0, 0]), tip, atol=1e-12)
    assert arm.description.floor is None


@pytest.mark.parametrize(
    ("soft", "expected"), [((-1, 1.5), (-1, 1.5)), ((0, 0), (-2, 2)), ((-9, 1), (-2, 1))]
)
def test_soft_limits_narrow_the_range(tmp_path, soft, expected):
    safety = '<safety_controller soft_lower_limit="{}" soft_upper_limit="{}"/>'.format(*soft)
    arm = load(tmp_path, rig(inside=LIMIT + safety))
    assert (arm.lower, arm.upper) == expected


def test_a_quaternion_turns_a_joint_and_a_capsule_has_caps(tmp_path):
    text = rig().replace('rpy="0 0 0"/><axis', f'quat_xyzw="0 0 {np.sin(0.2)} {np.cos(0.2)}"/><axis', 1)
    capsule = shape('<capsule radius="0.1" length="0.4"/>')
    arm = load(tmp_path, text.replace('"base">', f'"base">{capsule}', 1))
    np.testing.assert_allclose(arm.forward_kinematics([0]), [np.cos(0.4), np.sin(0.4), 0], atol=1e-12)
    assert arm.description.floor == pytest.approx(-0.3)


def declared(encoding, name):
    text = f'<?xml version="1.0" encoding="{encoding}"?>{robot(desk()).replace("sample", name)}'
    return text.encode(encoding), name


COLORED = '<material name="red"><color rgba="1 0 0"/></material>'
LOOSE = {
    "default namespace": (robot(desk()).replace("<robot", '<robot xmlns="http://www.ros.org"'), "sample"),
    "undeclared prefix": (robot(desk(), "<gazebo><sensor:camera/></gazebo>"), "sample"),
    "blank first line": ('\n<?xml version="1.0"?>' + robot(desk()), "sample"),
    "dashes": (robot(f"<!--{'-' * 301}-->", desk(), "<!-- a -- b -->"), "sample"),
    "three numbers for a colour": (robot(COLORED, desk()), "sample"),
    "GB2312": declared("GB2312", "机械臂"),
    "Latin-1": declared("ISO-8859-1", "bras_articulé"),
}


@pytest.mark.parametrize("kind", LOOSE)
def test_loose_xml_loads_unless_it_is_cut_short(tmp_path, kind):
    content, name = LOOSE[kind]
    arm = load_arm(ArmConfig(urdf=str(write(tmp_path / "arm.urdf", content))))
    assert_is_the_desk(arm, tmp_path)
    assert arm.description.name == name
    with pytest.raises(InputError, match="broken XML"):
        load_arm(ArmConfig(urdf=str(write(tmp_path / "cut.urdf", content[: -len("</robot>\n")]))))


def test_old_xacro_needs_no_prefix_and_a_switch_is_lower_case(tmp_path):
    hand = frame("tcp", "rotor", "${far} 0 0")
    write(tmp_path / "hand.xacro", robot(f'<macro name="hand">{hand}</macro><macro name="inertial"/>'))
    parts = (
        '<include filename="hand.xacro"/><property name="far" value="2"/>',
        '<hand/><gazebo><include><uri>x</uri></include></gazebo><link name="is_$(arg on)"/>',
        joint("fix", "base", "is_true", "fixed"),
    )
    arm = load(tmp_path, rig(), *parts, file="arm.xacro", xacro_args={"on": True})
    assert (arm.forward_kinematics([0])[0], arm.description.links["rotor"].mass) == (2, 1)
    assert repaired(arm, "no prefix", "xacro:hand")


@pytest.mark.parametrize(
    ("expression", "limit", "value"),
    [("9**9**9", "MAX_CPU_SECONDS", 1), ("[0]*10**8", "MAX_MEMORY_BYTES", 1e8)],
)
def test_xacro_is_stopped_at_its_limits(tmp_path, monkeypatch, expression, limit, value):
    monkeypatch.setattr(xacro_file, limit, value)
    with pytest.raises(InputError, match="passed the limit"):
        load(tmp_path, rig(), f'<xacro:if value="${{str({expression})}}"/>')


def package(folder, name, mesh_side=None):
    write(folder / "package.xml", f"<package><name>{name}</name></package>")
    if mesh_side:
        write(folder / "meshes/part.stl", trimesh.creation.box([mesh_side] * 3).export(file_type="stl"))
    return folder


OBJ, DAE = CUBE.export(file_type="obj", header=None), CUBE.export(file_type="dae").decode()
TEXT_MESHES = {
    "gbk.obj": f"# 机械臂零件\n{OBJ}".encode("gbk"),
    "bom.obj": OBJ.lstrip().encode("utf-8-sig"),
    "latin.dae": DAE.replace("<asset>", "<!-- pièce -- 1 --><asset>").encode("latin-1"),
    "gbk.stl": CUBE.export(file_type="stl_ascii").replace("solid", "solid 零件", 1).encode("gbk"),
}


@pytest.mark.parametrize("name", TEXT_MESHES)
def test_a_mesh_loads_in_any_letter_case_and_encoding(tmp_path, name):
    write(tmp_path / "meshes" / name, TEXT_MESHES[name])
    arm = load(tmp_path, rig(mesh(f"Meshes/{name.upper()}")))
    assert arm.description.links["rotor"].mass == pytest.approx(1.2)


def test_a_mesh_never_comes_from_another_package_or_an_ignored_one(tmp_path):
    tmp_path = tmp_path.joinpath(*["deep"] * packages.LEVELS_UP)  # out of sight of earlier runs' packages
    package(tmp_path / "mine", "mine", mesh_side=0.1)
    write(package(tmp_path / "old/hand", "hand", mesh_side=0.2).parent / "COLCON_IGNORE", "")
    text = rig(mesh("package://hand/meshes/part.stl")).replace(
        '"base">', f'"base">{mesh("package://mine/meshes/part.stl")}', 1
    )
    arm = load(tmp_path, text, file="mine/arm.urdf")
    assert repaired(arm, "tubes", "rotor") and repaired(arm, "the package hand is not", "part.stl")
    package(tmp_path / "src/hand", "hand", mesh_side=0.05)
    assert load(tmp_path, text, file="mine/arm.urdf").description.links["rotor"].mass == pytest.approx(0.15)


def test_each_mesh_that_is_not_used_has_its_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(packages, "MAX_FOLDERS", 1)
    write(tmp_path / "pointer.stl", "version https://git-lfs.github.com/spec/v1")
    write(tmp_path / "part.xyzzy", "?")
    reasons = {"pointer.stl": "git lfs", "part.xyzzy": "not readable", "gone.stl": "no such file"}
    arm = load(tmp_path, rig("".join(map(mesh, [*reasons, "package://far/far.stl"]))))
    assert all(repaired(arm, reason, name) for name, reason in reasons.items())
    assert repaired(arm, "not in the first 1 folders", "far.stl")
