"""Small URDFs of our own, written piece by piece, and the real ones that lie beside the checkout."""

import csv
from pathlib import Path

import numpy as np
import pytest

from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm

ROBOTS = Path(__file__).resolve().parents[2] / "shared" / "robots"
LIMIT = '<limit lower="-2" upper="2" effort="100" velocity="10"/>'


def numbers(values):
    return " ".join(repr(float(value)) for value in values)


def inertial(mass=1.0, moments=(0.1, 0.1, 0.1), xyz="0 0 0", rpy="0 0 0"):
    xx, yy, zz = moments
    return (
        f'<inertial><origin xyz="{xyz}" rpy="{rpy}"/><mass value="{mass}"/>'
        f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/></inertial>'
    )


def shape(geometry, xyz="0 0 0", tag="collision"):
    return f'<{tag}><origin xyz="{xyz}"/><geometry>{geometry}</geometry></{tag}>'


def box(size, xyz="0 0 0", tag="collision"):
    return shape(f'<box size="{size}"/>', xyz, tag)


def mesh(filename, scale="1 1 1", xyz="0 0 0", tag="collision"):
    return shape(f'<mesh filename="{filename}" scale="{scale}"/>', xyz, tag)


def link(name, *parts):
    return f'<link name="{name}">{"".join(parts)}</link>\n'


def joint(name, parent, child, kind="revolute", xyz="0 0 0", axis="0 0 1", inside=LIMIT, rpy="0 0 0"):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>{inside}</joint>\n'
    )


def frame(name, parent, xyz="0 0 0"):
    return link(name) + joint(f"{name}_mount", parent, name, "fixed", xyz, inside="")


def limb(parent, *names, length=0.3, axis="0 1 0", body=None, **joint_options):
    """Links in a row along z, each on a joint named after it."""
    text = ""
    for name in names:
        text += link(name, inertial() if body is None else body)
        text += joint(f"{name}_joint", parent, name, xyz=f"0 0 {length}", axis=axis, **joint_options)
        parent = name
    return text


def rig(body=None, **joint_options):
    """One joint about z, turning 0.1 kg·m², with an empty tool frame 1 m out."""
    rotor = link("rotor", inertial() if body is None else body)
    return (
        link("base")
        + rotor
        + joint("spin", "base", "rotor", **joint_options)
        + frame("tool", "rotor", "1 0 0")
    )


def robot(*parts):
    return f'<robot name="sample" xmlns:xacro="http://www.ros.org/wiki/xacro">\n{"".join(parts)}</robot>\n'


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(folder, *parts, file="robot.urdf", **settings):
    path = write(folder / file, robot(*parts))
    return load_arm(ArmConfig.parse({"urdf": str(path), **settings}))


def repaired(arm, words, name):
    """Whether one repair holds both the words and the name."""
    return any(words in repair and name in repair for repair in arm.description.repairs)


def real_config(name):
    if name in ("kuka", "panda", "xarm6"):
        return ArmConfig(urdf=name)
    if not ROBOTS.is_dir():
        pytest.skip("needs the real arms in ../shared/robots")
    rows = csv.DictReader((ROBOTS / "INDEX.tsv").read_text(encoding="utf-8").splitlines(), delimiter="\t")
    entry = next(row["entry"] for row in rows if row["name"] == name)
    options = {
        "ur5e": {"xacro_args": {"ur_type": "ur5e", "name": "ur"}},
        "yumi_dual": {"tip": "gripper_r_base"},
    }
    return ArmConfig(urdf=str(ROBOTS / entry), **options.get(name, {}))


def check_against_pinocchio(arm, urdf_text, tolerance=1e-6):
    """Compare the tip and the accelerations with the original text's, its other joints held at zero."""
    pinocchio = pytest.importorskip("pinocchio")
    model = pinocchio.buildModelFromXML(urdf_text)
    data = model.createData()
    columns = [model.joints[model.getJointId(name)].idx_v for name in arm.joint_names]
    spread = np.eye(model.nv)[:, columns]
    random = np.random.default_rng(0)
    for q in arm.random_poses(5):
        qd, torque = random.normal(size=(2, arm.joint_count))
        pose = pinocchio.integrate(model, pinocchio.neutral(model), spread @ q)
        upper = pinocchio.crba(model, data, pose)
        mass_matrix = spread.T @ (np.triu(upper) + np.triu(upper, 1).T) @ spread
        bias = spread.T @ pinocchio.nonLinearEffects(model, data, pose, spread @ qd)
        losses = model.damping[columns] * qd + model.friction[columns] * np.sign(qd)
        expected = np.linalg.solve(mass_matrix, torque - bias - losses)
        scale = abs(expected).max()
        np.testing.assert_allclose(arm.forward_dynamics(q, qd, torque), expected, atol=tolerance * scale)
        pinocchio.framesForwardKinematics(model, data, pose)
        tip = data.oMf[model.getFrameId(arm.description.tip, pinocchio.BODY)].translation
        np.testing.assert_allclose(arm.forward_kinematics(q), tip, atol=1e-6)
