"""Tubes from joint to joint, for links whose meshes are missing."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.bodies import weld
from reacharm.robot.description import Description, Joint, Link, Shape
from reacharm.robot.loading.repairs import report
from reacharm.robot.loading.tree import arm_length, chain_to, joints_by_parent, offset_length

# Radii as shares of the arm's length.
BASE_RADIUS, WRIST_RADIUS, FINGER_RADIUS = 0.055, 0.032, 0.01
# Tubes collide with a thinner core, since a guess must not forbid poses that the real arm can take.
CORE = 0.6
WHITE, GRAPHITE, ORANGE = (0.93, 0.94, 0.96, 1.0), (0.22, 0.24, 0.28, 1.0), (0.98, 0.5, 0.1, 1.0)


def add_stand_ins(robot: Description, names: list[str], axles: set[str]) -> None:
    """`axles` are the joints that move in the file, held or not."""
    length, children = arm_length(robot), joints_by_parent(robot)
    most_joints = sum(joint.name in axles for joint in chain_to(robot, robot.tip))
    for name in names:
        link, chain = robot.links[name], chain_to(robot, name)
        depth = sum(joint.name in axles for joint in chain)
        is_finger = depth > most_joints
        tapered = float(np.interp(depth, [0, most_joints], [BASE_RADIUS, WRIST_RADIUS]))
        radius = length * (FINGER_RADIUS if is_finger else tapered)
        axis = chain[-1].axis if chain and chain[-1].name in axles else None
        # A frame with nothing on it, off to the side of an arm that goes on, needs no tube.
        onward = [j for j in children[name] if j.name in axles or j.child in names] or children[name]
        for joint in onward:
            corners = _corners(link, axis, joint) if joint.name in axles and depth < most_joints else []
            pedestal = [joint.origin[:3, 3] * (0, 0, 1)]
            route = _route(corners if depth else pedestal, joint, radius)
            _add_tubes(link, route, radius, GRAPHITE if is_finger or not depth else WHITE)
        if not onward and chain:
            end = _loose_end(link, chain[-1], radius, length)
            _add_tubes(link, [np.zeros(3), end], min(radius, float(np.linalg.norm(end)) / 2), GRAPHITE)
        if axis is not None and not is_finger:
            link.visuals.append(_tube(-1.1 * radius * axis, 1.1 * radius * axis, 1.15 * radius, GRAPHITE))
            link.visuals.append(_tube(-1.2 * radius * axis, 1.2 * radius * axis, 0.7 * radius, ORANGE))
        if not link.visuals:
            link.visuals.append(Shape("sphere", (radius,), color=GRAPHITE))
        if not link.collisions and depth:
            link.collisions.append(Shape("sphere", (CORE * radius,)))
    report(robot, "Put tubes in place of meshes that are missing or unreadable", names)


def close_neighbours(robot: Description, names: list[str]) -> list[tuple[str, str]]:
    """Pairs of bodies so close along the arm that only their real shapes could tell whether they touch."""
    bodies = weld(robot)
    guessed = {bodies.placements[name][0] for name in names}
    welded = replace(robot, links=bodies.links, joints=bodies.joints)
    near, pairs = 4 * CORE * BASE_RADIUS * arm_length(robot), []
    for inner, outer in combinations(bodies.links, 2) if guessed else ():
        chain = chain_to(welded, outer)
        parents = [joint.parent for joint in chain]
        if inner in parents[:-1] and guessed & {inner, outer}:
            between = chain[parents.index(inner) + 1 :]
            if sum(map(offset_length, between)) < near:
                pairs.append((inner, outer))
    return pairs


def _corners(link: Link, axis: Floats | None, joint: Joint) -> list[Floats]:
    """Real links leave and meet joints along their axes, and pass through their centre of mass between."""
    end, end_axis = joint.origin[:3, 3], joint.origin[:3, :3] @ joint.axis
    center = link.center if np.linalg.norm(link.center) < np.linalg.norm(end) else np.zeros(3)
    arrival = end + end_axis * ((center - end) @ end_axis)
    return [arrival] if axis is None else [axis * (center @ axis), arrival]


def _route(corners: list[Floats], joint: Joint, radius: float) -> list[Floats]:
    """Points from the link's origin to `joint`, by those corners that a straight tube would miss."""
    route: list[Floats] = [np.zeros(3)]
    end = joint.origin[:3, 3]
    for corner in corners:
        straight = end - route[-1]
        if np.linalg.norm(np.cross(corner - route[-1], straight)) > radius * np.linalg.norm(straight):
            route.append(corner)
    return [*route, end]


def _loose_end(link: Link, carrier: Joint, radius: float, length: float) -> Floats:
    """Where a link with no further joint ends: as far past its centre of mass, or else straight on."""
    if radius / 2 < np.linalg.norm(link.center) < length / 2:
        return 2 * link.center
    onward = carrier.origin[:3, :3].T @ carrier.origin[:3, 3]
    direction = onward / np.linalg.norm(onward) if onward.any() else np.array([0.0, 0.0, 1.0])
    return np.asarray(length * WRIST_RADIUS * direction)


def _add_tubes(link: Link, route: list[Floats], radius: float, color: tuple[float, ...]) -> None:
    for start, end in pairwise(route):
        if np.linalg.norm(end - start) > radius / 4:
            link.visuals.append(_tube(start, end, radius, color))
            link.collisions.append(_tube(start, end, CORE * radius, None))
    for corner in route[1:-1]:
        link.visuals.append(Shape("sphere", (radius,), color=color))
        link.visuals[-1].origin[:3, 3] = corner


def _tube(start: Floats, end: Floats, radius: float, color: tuple[float, ...] | None) -> Shape:
    length = float(np.linalg.norm(end - start))
    z = (end - start) / length
    x = np.cross(np.eye(3)[abs(z).argmin()], z)
    x /= np.linalg.norm(x)
    tube = Shape("cylinder", (float(radius), length), color=color)
    tube.origin[:3] = np.column_stack([x, np.cross(z, x), z, (start + end) / 2])
    return tube
