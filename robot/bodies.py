"""Rigid bodies: links welded together by fixed joints, which kinematics and physics treat as one."""

from dataclasses import dataclass, replace

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.description import Description, Joint, Link


@dataclass
class Bodies:
    links: dict[str, Link]
    """One for each body, named after its first link, the base first."""
    joints: list[Joint]
    """The movable joints. Joint i carries body i + 1."""
    placements: dict[str, tuple[str, Floats]]
    """For every original link, its body and its pose (4, 4) in that body."""


def weld(description: Description) -> Bodies:
    """Merge each link on a fixed joint into its parent, keeping its mass and shapes."""
    root = next(iter(description.links))
    placements: dict[str, tuple[str, Floats]] = {root: (root, np.eye(4))}
    links = {root: description.links[root]}
    joints = []
    for joint in description.joints:
        body, pose = placements[joint.parent]
        origin = pose @ joint.origin
        child = description.links[joint.child]
        if joint.kind == "fixed":
            placements[child.name] = (body, origin)
            links[body] = attach(links[body], child, origin)
        else:
            placements[child.name] = (child.name, np.eye(4))
            links[child.name] = child
            joints.append(replace(joint, parent=body, origin=origin))
    return Bodies(links, joints, placements)


def attach(body: Link, part: Link, pose: Floats) -> Link:
    """`body` with `part` fixed to it, at a pose (4, 4) in its frame."""
    rotation = pose[:3, :3]
    part_center = rotation @ part.center + pose[:3, 3]
    mass = body.mass + part.mass
    center = (body.mass * body.center + part.mass * part_center) / mass if mass else body.center
    inertia = (
        body.inertia
        + rotation @ part.inertia @ rotation.T
        + _point_inertia(body.mass, body.center - center)
        + _point_inertia(part.mass, part_center - center)
    )
    return Link(
        body.name,
        mass,
        center,
        inertia,
        body.collisions + [replace(shape, origin=pose @ shape.origin) for shape in part.collisions],
        body.visuals + [replace(shape, origin=pose @ shape.origin) for shape in part.visuals],
    )


def _point_inertia(mass: float, offset: Floats) -> Floats:
    """The parallel axis theorem's term."""
    return np.asarray(mass * (offset @ offset * np.eye(3) - np.outer(offset, offset)))
