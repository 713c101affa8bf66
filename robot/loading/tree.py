"""The tree that the joints make of the links."""

from collections import defaultdict

import numpy as np

from reacharm.common.errors import InputError, unknown_name
from reacharm.robot.description import Description, Joint


def sort_tree(robot: Description) -> None:
    """Put the root first and each joint after its parent's, or refuse what is not one tree."""
    carriers: dict[str, Joint] = {}
    for joint in robot.joints:
        for name in (joint.parent, joint.child):
            if name not in robot.links:
                raise InputError(f"in joint {joint.name!r}: {unknown_name('link', name, robot.links)}")
        if other := carriers.get(joint.child):
            raise InputError(
                f"joints {other.name!r} and {joint.name!r} both carry link {joint.child!r}, which makes a "
                "loop. Remove one: a URDF is a tree, and a <mimic> can stand for a linkage."
            )
        carriers[joint.child] = joint
    roots = [name for name in robot.links if name not in carriers]
    if len(roots) > 1:
        raise InputError(f"links {roots[0]!r} and {roots[1]!r} are not connected. Join them, or remove one.")

    children, ordered = joints_by_parent(robot), []
    stack = children[roots[0]][::-1] if roots else []
    while stack:
        ordered.append(stack.pop())
        stack += children[ordered[-1].child][::-1]
    names = roots + [joint.child for joint in ordered]
    if cut_off := sorted(robot.links.keys() - set(names)):
        raise InputError(
            f"links {', '.join(cut_off[:8])} form a loop. Remove one of the joints between them."
        )
    robot.joints, robot.links = ordered, {name: robot.links[name] for name in names}


def unused_name(robot: Description, name: str) -> str:
    """`name`, with underscores added until no link or joint has it."""
    while name in robot.links or any(joint.name == name for joint in robot.joints):
        name += "_"
    return name


def joints_by_parent(robot: Description) -> defaultdict[str, list[Joint]]:
    children = defaultdict(list)
    for joint in robot.joints:
        children[joint.parent].append(joint)
    return children


def chain_to(robot: Description, link: str) -> list[Joint]:
    """The joints from the root to `link`."""
    chain = []
    for joint in reversed(robot.joints):
        if joint.child == link:
            chain.append(joint)
            link = joint.parent
    return chain[::-1]


def offset_length(joint: Joint) -> float:
    """Metres from the parent link's origin to the joint."""
    return float(np.linalg.norm(joint.origin[:3, 3]))


def arm_length(robot: Description, slides: bool = True) -> float:
    """A measure of the arm's size in metres, from the first movable joint on. Never zero."""
    chain = chain_to(robot, robot.tip)
    first = next(index for index, joint in enumerate(chain) if joint.kind != "fixed")
    travels = [joint.upper - joint.lower for joint in chain if slides and joint.kind == "prismatic"]
    return sum(map(offset_length, chain[first + 1 :])) or max(np.nan_to_num(travels), default=0) or 0.5
