"""A URDF's elements as a `Description` that holds what the file says, right or wrong.

A number that the file leaves out, and that has no default, is NaN.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import nan
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.robot.description import Description, Joint, Link, Mimic, Shape
from reacharm.robot.mechanics import orientation

MAX_LINKS = 1000
JOINT_KINDS = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar")

MeshFinder = Callable[[str], Path]
Colors = dict[str | None, tuple[float, ...]]


def read_urdf(robot: Element, find_mesh: MeshFinder) -> Description:
    """Links and joints come in the file's order, and the tip is not chosen yet."""
    if robot.tag != "robot":
        raise InputError(f"the outer element is <{robot.tag}>, not <robot>. Give a URDF or xacro file.")
    if (count := len(robot.findall("link"))) > MAX_LINKS:
        raise InputError(f"{count} links are over the limit of {MAX_LINKS}. Keep only the arm in the file.")
    colors = {
        material.get("name"): _color(material.find("color"))
        for material in robot.iterfind(".//material[@name]")
        if material.get("name") and material.find("color") is not None
    }
    links = _read_all(robot, "link", lambda element: _link(element, colors, find_mesh))
    joints = _read_all(robot, "joint", _joint)
    return Description(robot.get("name") or "robot", links, list(joints.values()), tip="")


def _read_all(robot: Element, tag: str, read: Callable[[Element], Any]) -> dict[str, Any]:
    parts = {}
    for element in robot.iterfind(tag):
        name = element.get("name")
        if not name:
            raise InputError(f"a <{tag}> has no name. Give it one.")
        if name in parts:
            raise InputError(f"two {tag}s are named {name!r}. Rename one.")
        try:
            parts[name] = read(element)
        except InputError as error:
            raise InputError(f"in {tag} {name!r}: {error}") from None
    return parts


def _link(element: Element, colors: Colors, find_mesh: MeshFinder) -> Link:
    frame = _origin(element.find("inertial/origin"))
    tensor = element.find("inertial/inertia")
    xx, yy, zz, xy, xz, yz = (
        _number(tensor, f"i{axes}", 0.0) for axes in ("xx", "yy", "zz", "xy", "xz", "yz")
    )
    inertia = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    collisions, visuals = (
        [shape for part in element.iterfind(tag) for shape in _shapes(part, colors, find_mesh)]
        for tag in ("collision", "visual")
    )
    mass = _number(element.find("inertial/mass"), "value", nan)
    rotation = frame[:3, :3]
    return Link(
        element.attrib["name"], mass, frame[:3, 3], rotation @ inertia @ rotation.T, collisions, visuals
    )


def _shapes(element: Element, colors: Colors, find_mesh: MeshFinder) -> list[Shape]:
    if (geometry := element.find("geometry/*")) is None:
        return []
    match geometry.tag:
        case "box":
            shape = Shape("box", _numbers(geometry, "size", (0, 0, 0)))
        case "cylinder" | "capsule":
            shape = Shape("cylinder", (_number(geometry, "radius", 0), _number(geometry, "length", 0)))
        case "sphere":
            shape = Shape("sphere", (_number(geometry, "radius", 0),))
        case "mesh":
            mesh = find_mesh(geometry.get("filename", ""))
            if len(geometry.get("scale", "").split()) == 1:
                shape = Shape("mesh", (_number(geometry, "scale", 1),) * 3, mesh=mesh)
            else:
                shape = Shape("mesh", _numbers(geometry, "scale", (1, 1, 1)), mesh=mesh)
        case other:
            raise InputError(unknown_name("shape", other, ("box", "cylinder", "capsule", "sphere", "mesh")))
    shape.origin = _origin(element.find("origin"))
    if (color := element.find("material/color")) is not None:
        shape.color = _color(color)
    elif (material := element.find("material")) is not None:
        shape.color = colors.get(material.get("name"))
    return [shape, *_caps(shape)] if geometry.tag == "capsule" else [shape]


def _caps(cylinder: Shape) -> list[Shape]:
    radius, length = cylinder.size
    caps = [replace(cylinder, kind="sphere", size=(radius,), origin=cylinder.origin.copy()) for _ in range(2)]
    for cap, side in zip(caps, (-1, 1), strict=True):
        cap.origin[:3, 3] += side * length / 2 * cylinder.origin[:3, 2]
    return caps


def _color(element: Element | None) -> tuple[float, ...]:
    if element is not None and len(element.get("rgba", "").split()) == 3:
        return (*_numbers(element, "rgba", (1, 1, 1)), 1.0)
    return _numbers(element, "rgba", (1, 1, 1, 1))


def _joint(element: Element) -> Joint:
    kind: Any = element.get("type", "")
    if kind not in JOINT_KINDS:
        raise InputError(unknown_name("type", kind, JOINT_KINDS))
    parent, child = (_required(element, tag, "link") for tag in ("parent", "child"))
    joint = Joint(element.attrib["name"], kind, parent, child, _origin(element.find("origin")))
    if kind == "fixed":
        return joint
    limit, dynamics = element.find("limit"), element.find("dynamics")
    joint.axis = np.array(_numbers(element.find("axis"), "xyz", (1, 0, 0)))
    joint.lower, joint.upper, joint.effort, joint.speed = (
        _number(limit, key, nan) for key in ("lower", "upper", "effort", "velocity")
    )
    if np.isnan(joint.lower) != np.isnan(joint.upper):  # URDF's default for the other end
        joint.lower, joint.upper = _number(limit, "lower", 0), _number(limit, "upper", 0)
    safety = element.find("safety_controller")
    joint.soft_range = (
        _number(safety, "soft_lower_limit", -np.inf),
        _number(safety, "soft_upper_limit", np.inf),
    )
    joint.damping, joint.friction = _number(dynamics, "damping", 0), _number(dynamics, "friction", 0)
    if (mimic := element.find("mimic")) is not None:
        leader = _required(element, "mimic", "joint")
        joint.mimic = Mimic(leader, _number(mimic, "multiplier", 1), _number(mimic, "offset", 0))
        if not np.isfinite([joint.mimic.multiplier, joint.mimic.offset]).all():
            raise InputError("the <mimic> holds a NaN or an infinity. Give it finite numbers.")
    return joint


def _required(element: Element, tag: str, key: str) -> str:
    child = element.find(f"{tag}[@{key}]")
    if child is None:
        raise InputError(f'<{tag} {key}="..."/> is missing. Add it.')
    return child.attrib[key]


def _origin(element: Element | None) -> Floats:
    position, angles = _numbers(element, "xyz", (0, 0, 0)), _numbers(element, "rpy", (0, 0, 0))
    quaternion = _numbers(element, "quat_xyzw", (0, 0, 0, 1))
    if not np.isfinite(position + angles + quaternion).all():
        raise InputError("an <origin> holds a NaN or an infinity. Give it finite numbers.")
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation_from_rpy(angles), position
    if quaternion != (0, 0, 0, 1):
        if any(angles) or not any(quaternion):
            raise InputError("an <origin> needs either an rpy or a quat_xyzw of length 1. Give it one.")
        pose[:3, :3] = orientation.to_matrix(np.array(quaternion))
    return pose


def rotation_from_rpy(angles: Iterable[float]) -> Floats:
    """The matrix (3, 3) that turns about the fixed x, y and z axes, in that order."""
    rotation = np.eye(3)
    for axis, angle in zip(np.eye(3), angles, strict=True):
        rotation = rotation_about(axis, angle) @ rotation
    return rotation


def rotation_about(axis: Floats, angle: float) -> Floats:
    """Rodrigues' formula: the matrix (3, 3) that turns by `angle` radians about a unit `axis`."""
    x, y, z = axis
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross)


def _number(element: Element | None, key: str, default: float) -> float:
    return _numbers(element, key, (default,))[0]


def _numbers(element: Element | None, key: str, default: tuple[float, ...]) -> tuple[float, ...]:
    """As many numbers as `default` has."""
    if element is None or not (text := element.get(key, "").strip()):
        return tuple(map(float, default))
    try:
        values = tuple(map(float, text.replace(", ", " ").split()))
    except ValueError:
        values = ()
    if len(values) != len(default):
        wanted = "one number" if len(default) == 1 else f"{len(default)} numbers with spaces between"
        raise InputError(f'<{element.tag} {key}="{text[:60]}"> is wrong. Write {wanted}, such as 0.5.')
    return values
