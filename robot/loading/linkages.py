"""Closed chains, which a URDF can hold only cut open, and which would then train as some other arm."""

import re
from collections.abc import Iterator
from itertools import combinations
from xml.etree.ElementTree import Element

import numpy as np

from reacharm.common.errors import InputError
from reacharm.robot.bodies import weld
from reacharm.robot.config import ArmConfig
from reacharm.robot.description import Description, Joint
from reacharm.robot.loading.tree import chain_to, joints_by_parent, offset_length

SAME_PLACE = 1e-4  # m


def refuse_closed_chains(robot: Description, root: Element, config: ArmConfig) -> None:
    """A joint that mimics another, or that the user locks or gives an effort, is accounted for."""
    chain = _movable(robot, robot.tip)
    settled = {name for name, given in config.joints.items() if given.effort or given.lock is not None}
    for sign, joints in [*_passive_joints(robot, chain), *_loops(robot, root, chain)]:
        if names := [joint.name for joint in joints if not joint.mimic and joint.name not in settled]:
            raise InputError(
                f"it looks like a delta robot or another linkage ({sign}), and closed chains are not "
                f"modelled. Say what moves {', '.join(names[:6])}: a <mimic> in the file, "
                "or else an effort or a lock under [arm.joints.NAME]."
            )


def _passive_joints(robot: Description, chain: list[Joint]) -> Iterator[tuple[str, list[Joint]]]:
    yield "joints are named passive", [j for j in chain if re.search("passive|unactuated", j.name, re.I)]
    bodies = weld(robot)
    onward = joints_by_parent(Description("", bodies.links, bodies.joints, ""))

    def thigh(joint: Joint) -> tuple[str, list[float]]:
        return joint.kind, [round(offset_length(knee), 4) for knee in onward[joint.child]]

    for index, joint in enumerate(chain[:-1]):
        legs = sum(thigh(other) == thigh(joint) for other in onward[bodies.placements[joint.parent][0]])
        if legs > 1 and joint.effort > 0:
            yield (
                "it has like legs with joints that have no motor",
                [j for j in chain[index:] if j.effort == 0],
            )
        if legs == 3 and index == 0:
            yield "it has three like legs", chain[1:]


def _loops(robot: Description, root: Element, chain: list[Joint]) -> Iterator[tuple[str, list[Joint]]]:
    """Loops through the arm, each with its joints beside the arm."""
    driven = {joint.name for joint in chain}
    for ends in [*_declared_cuts(root), *_meeting_ends(robot)]:
        first, second = ({joint.name for joint in _movable(robot, end)} for end in ends)
        loop = [joint for joint in robot.joints if joint.name in first ^ second]
        if first - second and second - first and (first ^ second) & driven and not any(j.mimic for j in loop):
            yield f"{ends[0]} joins {ends[1]}", [joint for joint in loop if joint.name not in driven]


def _declared_cuts(root: Element) -> Iterator[tuple[str, str]]:
    """Links that are joined in the words of Gazebo or Drake."""
    for joint in root.iterfind("gazebo/joint"):
        yield joint.findtext("parent", "").strip(), joint.findtext("child", "").strip()
    for joint in root.iterfind("loop_joint"):
        if len(ends := [end.attrib["link"] for end in joint.iterfind("*[@link]")]) == 2:
            yield ends[0], ends[1]


def _meeting_ends(robot: Description) -> Iterator[tuple[str, str]]:
    """Frames at the ends of branches that lie in one place, which is how CAD exporters mark a cut."""
    poses = {next(iter(robot.links)): np.eye(4)}
    for joint in robot.joints:
        poses[joint.child] = poses[joint.parent] @ joint.origin
    parents = {joint.parent for joint in robot.joints}
    ends = [
        j.child for j in robot.joints if j.kind == "fixed" and j.child not in parents and offset_length(j)
    ]
    for a, b in combinations(ends, 2):
        if abs(poses[a][:3, 3] - poses[b][:3, 3]).max() < SAME_PLACE:
            yield a, b


def _movable(robot: Description, link: str) -> list[Joint]:
    return [joint for joint in chain_to(robot, link) if joint.kind != "fixed"]
