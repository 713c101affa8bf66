"""Encodings, xacro, mesh paths, error messages, and the saved folder."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from urdf_samples import (
    LIMIT,
    check_against_pinocchio,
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
    write,
)

from reacharm.common.errors import InputError
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm, open_arm, save_arm
from reacharm.robot.loading.pipeline import SHORT_NAMES

ARM3 = SHORT_NAMES["arm3"].read_text(encoding="utf-8")
CUBE = trimesh.creation.box((0.1, 0.1, 0.1)).export(file_type="stl")
SPELLINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "one line": lambda text: text.replace("\n", "").encode(),
}


def saved_text(arm, folder):
    save_arm(arm, folder)
    return [(folder / name).read_bytes() for name in ("robot.urdf", "robot.json")]


def package(folder, name):
    write(folder / "package.xml", f"<package><name>{name}</name></package>")
    return folder


def test_the_built_in_arm_needs_no_repairs_and_no_slow_imports():
    code = """
import sys
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm
print(load_arm(ArmConfig()).description.repairs, {"trimesh", "xacro", "torch"} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("[] set()\n", "")


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("included", [False, True])
def test_any_spelling_of_a_file_loads_the_same(tmp_path, spelling, included):
    path = write(tmp_path / "mes bras [é]" / "bras à moi.urdf", SPELLINGS[spelling](ARM3))
    if included:
        top = robot('<xacro:include filename="bras à moi.urdf"/>').replace("sample", "arm3")
        path = write(path.with_name("top.xacro"), SPELLINGS[spelling](top))
    ours, theirs = load_arm(ArmConfig()), load_arm(ArmConfig(urdf=str(path)))
    assert saved_text(theirs, tmp_path / "theirs") == saved_text(ours, tmp_path / "ours")


def test_xacro_with_packages_arguments_and_yaml(tmp_path):
    write(package(tmp_path / "renamed", "parts") / "masses.yaml", "big: {mass: 3}\nsmall: {mass: 1}")
    write(
        tmp_path / "renamed/rig.xacro",
        robot('<xacro:macro name="rig" params="m">', rig(inertial("${2*m}")), "</xacro:macro>"),
    )
    parts = (
        '<xacro:arg name="size" default="small"/><xacro:include filename="$(find parts)/rig.xacro"/>',
        '<xacro:include filename="absent.xacro" optional="true"/><gazebo file="$(find elsewhere)/x"/>',
        '<xacro:property name="file" value="$(find parts)/masses.yaml"/>',
        "<xacro:rig m=\"${xacro.load_yaml(file)[xacro.arg('size')]['mass']}\"/>",
    )
    for arguments, mass in [({}, 2), ({"size": "big"}, 6)]:
        arm = load(tmp_path, *parts, file="arm/urdf/arm.urdf", xacro_args=arguments)
        assert arm.description.links["rotor"].mass == mass
    with pytest.raises(InputError, match="did you mean 'size'"):
        load(tmp_path, *parts, file="arm/urdf/arm.urdf", xacro_args={"sise": "big"})


def test_a_plain_urdf_is_never_evaluated(tmp_path):
    assert load(tmp_path, rig().replace("spin", "${1+1}$(env HOME)")).joint_names == ["${1+1}$(env HOME)"]


@pytest.mark.parametrize(
    "address",
    [
        "package://declared_name/meshes/the cube.stl",
        "package://folder/meshes/the%20cube.stl",
        "package://old_name/meshes/the cube.stl",
        "$(find declared_name)/meshes/the cube.stl",
        "../meshes/the cube.stl",
        "meshes/the cube.stl",
        "file://{folder}/meshes/the cube.stl",
        "file:///home/author/ws/install/declared_name/share/declared_name/meshes/the cube.stl",
        r"C:\Users\author\arm\meshes\the cube.stl",
    ],
)
def test_a_mesh_is_found_and_the_users_files_stay_as_they_are(tmp_path, address):
    folder = package(tmp_path / "folder", "declared_name")
    write(folder / "meshes/the cube.stl", CUBE)
    path = write(folder / "urdf/arm.urdf", robot(rig(mesh(address.format(folder=folder)))))
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
    assert load_arm(ArmConfig(urdf=str(path))).description.links["rotor"].mass == pytest.approx(1.2)
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")} == before


def test_neither_another_robots_mesh_nor_a_broken_one_is_used(tmp_path):
    write(package(tmp_path / "other", "other") / "meshes/link.stl", CUBE)
    write(tmp_path / "mine/urdf/broken.stl", "version https://git-lfs.github.com/spec/v1")
    arm = load(tmp_path, rig(mesh("meshes/link.stl") + mesh("broken.stl")), file="mine/urdf/arm.urdf")
    assert repaired(arm, "tubes", "rotor")


def test_a_mesh_that_is_scaled_to_nothing_is_not_used(tmp_path):
    write(tmp_path / "cube.stl", CUBE)
    assert repaired(load(tmp_path, rig(mesh("cube.stl", "1e-9 1e-9 1e-9"))), "tubes", "rotor")


ENTITIES = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
MISTAKES = {
    "broken XML": (robot(rig())[:-5], {}, r"broken XML .*line \d"),
    "empty": ("", {}, "broken XML"),
    "other XML": ("<sdf/>", {}, "not <robot>"),
    "entities": (f'<!DOCTYPE r [<!ENTITY e0 "x">{ENTITIES}]><robot name="&e9;"/>', {}, "entities"),
    "large": (robot(" " * 10_000_000), {}, "limit of 10 MB"),
    "many links": (robot(*(link(f"l{i}") for i in range(1001))), {}, "limit of 1000"),
    "many joints": (
        robot(link("l"), limb("l", *(f"l{i}" for i in range(999)), length=0.01)),
        {"mass_unit": "kg"},
        "limit of 100 ",
    ),
    "two parents": (robot(rig(), joint("back", "base", "tool")), {}, "loop"),
    "ring": (robot(rig(), joint("back", "tool", "base")), {}, "loop"),
    "apart": (robot(rig(), link("stray")), {}, "'stray' are not connected"),
    "same name": (robot(rig(), link("tool")), {}, "two links are named 'tool'"),
    "unknown link": (robot(rig(), joint("j", "tool", "rotorr")), {}, "did you mean 'rotor'"),
    "decimal comma": (robot(rig(inertial("1,5"))), {}, "link 'rotor'.*1,5"),
    "no axis": (robot(rig(axis="0 0 0")), {}, "'spin' has no direction"),
    "mimic loop": (robot(rig(inside=LIMIT + '<mimic joint="spin"/>')), {}, "mimics itself"),
    "unknown tip": (robot(rig()), {"tip": "tol"}, "--tip.*did you mean 'tool'"),
    "tip on the base": (robot(rig()), {"tip": "base"}, "no movable joint lies between"),
    "tip on the axis": (robot(rig()), {"tip_offset": (-1, 0, 0)}, "no joint moves the tip"),
    "rigid": (robot(link("base"), frame("tool", "base")), {}, "no movable joint"),
    "floating": (robot(rig(kind="floating")), {}, "'spin'.*floating.*fixed"),
    "only macros": (robot('<xacro:macro name="arm">', rig(), "</xacro:macro>"), {}, "only defines macros"),
    "arguments": (robot('<xacro:if value="$(arg a)"/>', rig(inertial("$(arg b)"))), {}, "arg a=.*arg b="),
    "package": (robot('<xacro:include filename="$(find absent_kit)/a.xacro"/>'), {}, "package 'absent_kit'"),
    "expression": (robot('<xacro:if value="${1/0}"/>'), {}, "xacro failed: .*by zero"),
    "override": (robot(rig()), {"joints": {"spn": {"effort": 1}}}, "did you mean 'spin'"),
    "lock": (robot(rig()), {"joints": {"spin": {"lock": 3}}}, "-2 to 2"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gets_one_line_with_the_file_and_the_cause(tmp_path, mistake):
    text, settings, expected = MISTAKES[mistake]
    path = write(tmp_path / "arm.urdf", text)
    with pytest.raises(InputError, match=expected) as error:
        load_arm(ArmConfig.parse({"urdf": str(path), **settings}))
    assert str(error.value).startswith(str(path))
    assert "\n" not in str(error.value)


@pytest.fixture
def saved(tmp_path):
    write(tmp_path / "source/cube.stl", CUBE)
    arm = load(tmp_path / "source", rig(mesh("cube.stl"), kind="continuous", rpy="0.1 0.2 0.3"))
    save_arm(pickle.loads(pickle.dumps(arm)), tmp_path / "first")
    shutil.rmtree(tmp_path / "source")
    return arm, (tmp_path / "first").rename(tmp_path / "moved é")


def test_a_saved_arm_can_move(saved):
    arm, folder = saved
    opened, q = open_arm(folder), arm.random_poses(3)
    np.testing.assert_allclose(opened.forward_kinematics(q), arm.forward_kinematics(q), atol=1e-14)
    np.testing.assert_allclose(opened.mass_matrix(q), arm.mass_matrix(q))
    for key in ("tip", "floor", "ignored_pairs", "repairs"):
        assert getattr(opened.description, key) == getattr(arm.description, key)
    assert opened.description.links["rotor"].collisions[0].mesh.is_relative_to(folder)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("robot.json", lambda text: text[:20]),
        ("robot.json", lambda text: json.dumps(json.loads(text) | {"tip": "gone"})),
        ("robot.json", lambda text: json.dumps(json.loads(text) | {"ignored_pairs": [["rotor", "gone"]]})),
        ("robot.urdf", lambda text: text[:200]),
        ("robot.urdf", lambda text: text.replace('effort="100.0"', 'effort="10.0"')),
        ("robot.urdf", lambda text: text.replace('effort="100.0"', 'effort="${1+1}"')),
        ("robot.urdf", lambda text: text.replace('effort="100.0"', "")),
        ("robot.urdf", lambda text: text.replace('filename="', 'filename="../')),
        ("meshes/*.obj", lambda text: text[:50]),
    ],
)
def test_a_damaged_file_is_named(saved, pattern, damage):
    path = next(saved[1].glob(pattern))
    path.write_text(damage(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(InputError, match="is damaged") as error:
        open_arm(saved[1])
    assert path.name in str(error.value)


@pytest.mark.parametrize("name", ["meshes", "robot.urdf", "robot.json"])
def test_a_link_out_of_the_folder_is_refused(saved, tmp_path, name):
    inside = saved[1] / name
    inside.symlink_to(inside.rename(tmp_path / name))
    with pytest.raises(InputError, match="outside the folder"):
        open_arm(saved[1])


def test_other_simulators_read_the_saved_arm(tmp_path):
    mujoco = pytest.importorskip("mujoco")
    arm = load_arm(ArmConfig())
    save_arm(arm, tmp_path)
    check_against_pinocchio(arm, (tmp_path / "robot.urdf").read_text(encoding="utf-8"))
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "robot.urdf"))
    data = mujoco.MjData(model)
    data.qpos[:] = [0.3, 0.8, -0.5]
    mujoco.mj_forward(model, data)
    np.testing.assert_allclose(data.qfrc_bias, arm.gravity_torque(data.qpos), atol=1e-6)
