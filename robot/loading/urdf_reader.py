"""A URDF's elements as a `Description` that holds what the file says, right or wrong.

A number that the file leaves out, and that has no default, is NaN.
"""

from collections.abc import Callable
from math import nan
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.robot.description import Description, Joint, Link, Mimic, Shape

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
        material.get("name"): _numbers(material.find("color"), "rgba", (1, 1, 1, 1))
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
        [_shape(part, colors, find_mesh) for part in element.iterfind(tag) if part.findall("geometry/*")]
        for tag in ("collision", "visual")
    )
    mass = _number(element.find("inertial/mass"), "value", nan)
    rotation = frame[:3, :3]
    return Link(
        element.attrib["name"], mass, frame[:3, 3], rotation @ inertia @ rotation.T, collisions, visuals
    )


def _shape(element: Element, colors: Colors, find_mesh: MeshFinder) -> Shape:
    geometry = element.findall("geometry/*")[0]
    match geometry.tag:
        case "box":
            shape = Shape("box", _numbers(geometry, "size", (0, 0, 0)))
        case "cylinder" | "capsule":
            shape = Shape("cylinder", (_number(geometry, "radius", 0), _number(geometry, "length", 0)))
        case "sphere":
            shape = Shape("sphere", (_number(geometry, "radius", 0),))
        case "mesh":
            mesh = find_mesh(geometry.get("filename", ""))
            shape = Shape("mesh", _numbers(geometry, "scale", (1, 1, 1)), mesh=mesh)
        case other:
            raise InputError(unknown_name("shape", other, ("box", "cylinder", "sphere", "mesh")))
    shape.origin = _origin(element.find("origin"))
    if (color := element.find("material/color")) is not None:
        shape.color = _numbers(color, "rgba", (1, 1, 1, 1))
    elif (material := element.find("material")) is not None:
        shape.color = colors.get(material.get("name"))
    return shape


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
    if not np.isfinite(position + angles).all():
        raise InputError("an <origin> holds a NaN or an infinity. Give it finite numbers.")
    pose = np.eye(4)
    for axis, angle in zip(np.eye(3), angles, strict=True):
        pose[:3, :3] = rotation_about(axis, angle) @ pose[:3, :3]
    pose[:3, 3] = position
    return pose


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
