"""Which joints are driven, which follow another, and which are held rigid."""

from collections.abc import Collection

import numpy as np

from reacharm.common.errors import InputError, unknown_name
from reacharm.robot.description import Description, Joint, Mimic
from reacharm.robot.loading.repairs import report
from reacharm.robot.loading.tree import chain_to
from reacharm.robot.loading.urdf_reader import rotation_about

MAX_MOVING_JOINTS = 100  # PyBullet stops at 128
_SEVERAL_AXES = ("floating", "planar")


def hold_all_but_the_arm(robot: Description, locks: dict[str, float], spared: Collection[str] = ()) -> None:
    """Make every joint fixed that neither lies between base and tip nor moves with one that does.

    `spared` joints stay movable, if they can be driven.
    """
    movable = {joint.name: joint for joint in robot.joints if joint.kind != "fixed"}
    _normalise_axes(robot)
    _resolve_mimics(robot, locks)
    pinned = {name: j.lower for name, j in movable.items() if j.lower == j.upper != 0 and _has_range(j)}
    report(robot, "Held where equal limits put them", (name for name in pinned if name not in locks))
    locks = pinned | locks

    chain = [joint for joint in chain_to(robot, robot.tip) if joint.name in movable]
    leaders = {_follows(joint).leader for joint in chain if _follows(joint).multiplier}
    driven = (leaders & movable.keys()) - locks.keys()
    if not driven:
        raise InputError(
            f"no movable joint lies between the base and the tip {robot.tip!r}. "
            "Choose a link further out with --tip, or lock fewer joints."
        )
    usable = (j for j in movable.values() if j.kind not in _SEVERAL_AXES and j.axis.any() and not j.mimic)
    driven |= {joint.name for joint in usable if joint.name in spared} - locks.keys()
    rest = {joint.name: locks.get(joint.name, _rest_position(joint)) for joint in robot.joints}
    held = []
    for joint in movable.values():
        mimic = _follows(joint)
        if mimic.leader not in driven or not mimic.multiplier:
            _make_fixed(joint, mimic.multiplier * rest[mimic.leader] + mimic.offset)
            held.append(joint.name)
        elif joint.kind in _SEVERAL_AXES:
            raise InputError(
                f"joint {joint.name!r}, between base and tip, is {joint.kind}, which no motor can drive. "
                f'Make its type "fixed", or set lock = 0 under [arm.joints.{joint.name}].'
            )
        elif not joint.axis.any():
            raise InputError(
                f'joint {joint.name!r} has no direction. Give it one, such as <axis xyz="0 0 1"/>.'
            )
    if len(movable) - len(held) > MAX_MOVING_JOINTS:
        raise InputError(f"the arm is over the limit of {MAX_MOVING_JOINTS} moving joints. Lock some.")
    report(robot, "Held rigid, as they do not lead to the tip", (name for name in held if name not in locks))
    report(robot, "Follow another joint, and take no action", (j.name for j in robot.joints if j.mimic))


def hold(robot: Description, leader: Joint, position: float | None = None) -> None:
    """Make a driven joint fixed, and its mimics. With no `position` it stays as the file drew it."""
    position = _rest_position(leader) if position is None else position
    for joint in robot.joints:
        if joint.kind != "fixed" and (mimic := _follows(joint)).leader == leader.name:
            _make_fixed(joint, mimic.multiplier * position + mimic.offset)


def _normalise_axes(robot: Description) -> None:
    scaled = []
    for joint in robot.joints:
        length = np.linalg.norm(joint.axis)
        usable = 0 < length < np.inf
        joint.axis = joint.axis / length if usable else np.zeros(3)
        if usable and abs(length - 1) > 1e-3:
            scaled.append(joint.name)
    report(robot, "Scaled the axis to unit length", scaled)


def _resolve_mimics(robot: Description, locks: dict[str, float]) -> None:
    """Make each mimic follow a joint that is no mimic itself. A lock comes before a mimic."""
    joints = {joint.name: joint for joint in robot.joints}
    for name in locks:
        joints[name].mimic = None
    for joint in robot.joints:
        seen = {joint.name}
        while mimic := joint.mimic:
            if mimic.leader not in joints:
                raise InputError(
                    f"in the <mimic> of {joint.name!r}: {unknown_name('joint', mimic.leader, joints)}"
                )
            if mimic.leader in seen:
                raise InputError(f"joint {mimic.leader!r} mimics itself, in a loop. Remove one <mimic>.")
            seen.add(mimic.leader)
            if (further := joints[mimic.leader].mimic) is None:
                break
            offset = mimic.multiplier * further.offset + mimic.offset
            joint.mimic = Mimic(further.leader, mimic.multiplier * further.multiplier, offset)


def _follows(joint: Joint) -> Mimic:
    return joint.mimic or Mimic(joint.name)


def _has_range(joint: Joint) -> bool:
    return joint.kind in ("revolute", "prismatic") and joint.lower <= joint.upper


def _rest_position(joint: Joint) -> float:
    """As near to zero, the pose that the file was drawn in, as the limits allow."""
    return float(np.clip(0, joint.lower, joint.upper)) if _has_range(joint) else 0.0


def _make_fixed(joint: Joint, position: float) -> None:
    motion = np.eye(4)
    if joint.kind == "prismatic":
        motion[:3, 3] = position * joint.axis
    elif joint.kind not in _SEVERAL_AXES:
        motion[:3, :3] = rotation_about(joint.axis, position)
    joint.kind, joint.origin, joint.mimic = "fixed", joint.origin @ motion, None
