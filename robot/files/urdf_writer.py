"""Links and joints as a plain URDF that PyBullet, MuJoCo and Pinocchio all read alike."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.description import Joint, Link, Shape


def write_urdf(path: Path, name: str, links: Iterable[Link], joints: Iterable[Joint]) -> None:
    """Meshes under the file's folder get relative paths, so that the folder can move."""
    robot = Element("robot", name=name)
    for link in links:
        _add_link(robot, link, path.parent)
    for joint in joints:
        _add_joint(robot, joint)
    indent(robot)  # PyBullet cuts long lines
    ElementTree(robot).write(path, encoding="utf-8", xml_declaration=True)


def _add_link(robot: Element, link: Link, folder: Path) -> None:
    element = SubElement(robot, "link", name=link.name)
    # Always written: PyBullet gives 1 kg to a link without one.
    inertial = SubElement(element, "inertial")
    SubElement(inertial, "origin", xyz=_numbers(*link.center), rpy="0 0 0")
    SubElement(inertial, "mass", value=_numbers(link.mass))
    entries = {f"i{'xyz'[i]}{'xyz'[j]}": _numbers(link.inertia[i, j]) for i in range(3) for j in range(i, 3)}
    SubElement(inertial, "inertia", entries)
    for shape in link.collisions:
        _add_shape(SubElement(element, "collision"), shape, folder)
    for index, shape in enumerate(link.visuals):
        visual = SubElement(element, "visual")
        _add_shape(visual, shape, folder)
        if shape.color is not None:
            material = SubElement(visual, "material", name=f"{link.name}_{index}")
            SubElement(material, "color", rgba=_numbers(*shape.color))


def _add_shape(element: Element, shape: Shape, folder: Path) -> None:
    _add_origin(element, shape.origin)
    if shape.mesh is not None:
        mesh = shape.mesh.relative_to(folder) if shape.mesh.is_relative_to(folder) else shape.mesh
        attributes = {"filename": mesh.as_posix(), "scale": _numbers(*shape.size)}
    elif shape.kind == "box":
        attributes = {"size": _numbers(*shape.size)}
    else:
        attributes = dict(zip(("radius", "length"), map(_numbers, shape.size), strict=False))
    SubElement(SubElement(element, "geometry"), shape.kind, attributes)


def _add_joint(robot: Element, joint: Joint) -> None:
    element = SubElement(robot, "joint", name=joint.name, type=joint.kind)
    SubElement(element, "parent", link=joint.parent)
    SubElement(element, "child", link=joint.child)
    _add_origin(element, joint.origin)
    if joint.kind == "fixed":
        return
    SubElement(element, "axis", xyz=_numbers(*joint.axis))
    limit = SubElement(element, "limit", effort=_numbers(joint.effort), velocity=_numbers(joint.speed))
    if joint.kind != "continuous":
        limit.attrib |= {"lower": _numbers(joint.lower), "upper": _numbers(joint.upper)}
    SubElement(element, "dynamics", damping=_numbers(joint.damping), friction=_numbers(joint.friction))
    if mimic := joint.mimic:
        ratio, offset = _numbers(mimic.multiplier), _numbers(mimic.offset)
        SubElement(element, "mimic", joint=mimic.leader, multiplier=ratio, offset=offset)


def _add_origin(element: Element, pose: Floats) -> None:
    # Roll comes from the matrix with its yaw undone, which stays exact at a pitch of 90°.
    yaw = np.arctan2(pose[1, 0], pose[0, 0])
    level = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]]) @ pose[:2, :3]
    pitch = np.arctan2(-pose[2, 0], level[0, 0])
    roll = np.arctan2(-level[1, 2], level[1, 1])
    SubElement(element, "origin", xyz=_numbers(*pose[:3, 3]), rpy=_numbers(roll, pitch, yaw))


def _numbers(*values: float) -> str:
    return " ".join(repr(float(value)) for value in values)
