"""Readying an arm to push or to grasp: one joint for all its fingers, and a tip between them."""

from itertools import combinations

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.robot.arm import Arm
from reacharm.robot.bodies import weld
from reacharm.robot.config import ArmConfig
from reacharm.robot.description import Description, Gripper, Joint, Mimic
from reacharm.robot.loading.fingers import Fingers, Hand, find_fingers
from reacharm.robot.loading.inertia import LEAST_MASS
from reacharm.robot.loading.joints import hold
from reacharm.robot.loading.pads import Pads
from reacharm.robot.loading.repairs import report
from reacharm.robot.loading.tip import add_tip
from reacharm.robot.loading.tree import chain_to, sort_tree
from reacharm.robot.mechanics.dynamics import GRAVITY
from reacharm.robot.scene import DENSITY, size_to_grasp, usual_object_size

# In sizes of the object. With the tip at a resting cube's centre, the tool's end clears the table.
TIP_DEPTH = 0.3
# The tip is the middle of a gap of this many sizes, so that a fixed jaw comes down beside the object.
ROOMY = 1.4
FIRM_GRIP = 10.0
"""A finger presses with at most this many times the usual cube's weight. Files often say 1000, or 0."""
QUICKEST_STROKE = 0.2  # s
PUSH_POINT = "push_point"
NO_GRIPPER = (
    "it has no gripper, so it can reach and push but not pick or stack. "
    "If it has one, name the joint that drives it with --gripper-joint."
)


def possible_fingers(robot: Description, config: ArmConfig) -> list[str]:
    """The movable joints on the tip's body, and beyond it."""
    movable = {joint.name: joint for joint in robot.joints if joint.kind != "fixed"}
    if (name := config.gripper_joint) is not None:
        if name not in movable:
            raise InputError(f"--gripper-joint: {unknown_name('movable joint', name, movable)}")
        if mimic := movable[name].mimic:
            raise InputError(f"--gripper-joint: {name!r} only mimics {mimic.leader!r}. Name that one.")
        if name in (joint.name for joint in chain_to(robot, robot.tip)):  # the tip is on a finger
            robot.tip = movable[name].parent
    hand = weld(robot).placements[robot.tip][0]
    return [name for name, joint in movable.items() if _carries(robot, hand, joint.parent)]


def jaw_links(robot: Description, fingers: list[str]) -> set[str]:
    """The links that may grip: those on the finger joints, and with only one finger, the hand's too."""
    bodies = weld(robot)
    hand, shapely = (
        bodies.placements[robot.tip][0],
        {n for n, b in bodies.links.items() if b.visuals or b.collisions},
    )
    joints = [joint for joint in bodies.joints if joint.name in fingers and joint.child in shapely]
    jaws = {joint.child for joint in joints} - {joint.parent for joint in joints}
    if sum(joint.parent == hand for joint in joints) == 1:
        jaws.add(hand)
    return {link for link, (body, _) in bodies.placements.items() if body in jaws}


def markers(robot: Description, fingers: list[str]) -> list[str]:
    """Links on a hand with fingers that only show a frame, such as a dot at the grasp point."""
    placements = weld(robot).placements
    return [
        name
        for name, link in robot.links.items()
        if fingers and name != placements[name][0] == placements[robot.tip][0]
        if not (link.collisions or link.mass > LEAST_MASS or any(shape.mesh for shape in link.visuals))
    ]


def fit_hand(
    robot: Description, config: ArmConfig, spared: list[str], driven: bool, object_size: float | None
) -> None:
    """`spared` are the `possible_fingers`, which are still movable. Unless `driven`, they end up shut."""
    loose = {joint.name: joint for joint in robot.driven_joints if joint.name in spared}
    hand = Hand(robot)
    fingers = find_fingers(hand, list(loose), config.gripper_joint, config.gripper_closes)
    pads = Pads(hand, fingers) if fingers else None
    if fingers and pads and pads.can_grip:
        robot.gripper = gripper = _make_gripper(robot, config, fingers, pads)
        size = object_size or size_to_grasp(gripper.opening_m)
        pose = _frame(fingers.approach, fingers.closing, pads.point(ROOMY * size * driven, TIP_DEPTH * size))
        others = [name for name in loose if name not in fingers.strokes]
    else:
        others = list(loose)
    if config.gripper_joint not in (None, robot.gripper and robot.gripper.joint):
        raise InputError(
            f"--gripper-joint: {config.gripper_joint!r} closes no finger against another, or against the "
            "hand. Check its range, the fingers' shapes and --gripper-closes."
        )
    if driven and robot.gripper is None:
        raise InputError(NO_GRIPPER)
    for name in others:
        hold(robot, loose[name])
    report(robot, "Held rigid, as they drive no gripper", others)

    if robot.gripper is None:
        pose = _pushing_frame(Hand(robot), object_size)
    elif driven:
        bodies = [name for name in weld(robot).links if _carries(robot, hand.body, name)]
        robot.ignored_pairs = list(combinations(sorted(bodies), 2))
        # Among siblings the way to the gripper comes last, and so its joint is the last driven one.
        chain = {joint.name for joint in chain_to(robot, loose[robot.gripper.joint].child)}
        robot.joints.sort(key=lambda joint: joint.name in chain)
        sort_tree(robot)
    else:
        hold(robot, loose[robot.gripper.joint], robot.gripper.closed)
    if config.grasp_point is not None:
        pose[:, 3] = hand.arm.bodies.placements[robot.tip][1] @ (*config.grasp_point, 1.0)
    add_tip(robot, "grasp_point" if driven else PUSH_POINT, hand.body, pose)


def working_force(robot: Description, object_size: float | None) -> float:
    """Newtons that the tip needs to spare, to push or to carry a cube briskly."""
    return FIRM_GRIP / 2 * _weight(object_size or usual_object_size(Arm(robot)))


def _weight(size: float) -> float:
    return DENSITY * size**3 * GRAVITY


def _make_gripper(robot: Description, config: ArmConfig, fingers: Fingers, pads: Pads) -> Gripper:
    """Tie the fingers to the first one's joint, and give that the range, effort and speed of the gripper."""
    joints = {joint.name: joint for joint in robot.joints}
    leader, *followers = (joints[name] for name in fingers.strokes)
    effort = leader.effort + sum(_tie(robot, joint, leader, fingers) for joint in followers)
    report(robot, f"Made to follow {leader.name}, as fingers of one gripper", (j.name for j in followers))

    closed, wide = (float(fingers.at(share)[leader.name]) for share in pads.shares[[0, -1]])
    leader.kind = "revolute" if leader.kind == "continuous" else leader.kind
    leader.lower, leader.upper = sorted((closed, fingers.at(1)[leader.name]))
    stroke, size = abs(wide - closed), size_to_grasp(pads.gaps[-1])
    # By virtual work, effort = force × the gap's change for a unit of the joint.
    lever = float(np.interp(size, pads.gaps, np.gradient(pads.gaps, stroke / (len(pads.gaps) - 1))))
    given = config.joints.get(leader.name)
    firm = np.inf if given and given.effort else FIRM_GRIP * _weight(size)
    force = config.gripper_force or min(effort / lever if effort > 0 else np.inf, firm)
    if force == firm:
        report(robot, f"Set the gripper's force to {force:.2g} N, which suits its size", [leader.name])
    leader.effort = force * lever
    if not (given and given.speed):
        leader.speed = min(leader.speed, stroke / QUICKEST_STROKE)
    sides = tuple(fingers.sides[0]), tuple(fingers.sides[1])
    return Gripper(leader.name, closed, wide, tuple(pads.gaps.tolist()), force, sides)


def _tie(robot: Description, follower: Joint, leader: Joint, fingers: Fingers) -> float:
    """Make a finger mimic another over their whole strokes. Returns the effort that this adds to that."""
    (shut, wide), (leader_shut, leader_wide) = fingers.strokes[follower.name], fingers.strokes[leader.name]
    ratio = (wide - shut) / (leader_wide - leader_shut)
    offset = shut - ratio * leader_shut
    for joint in robot.joints:
        if (mimic := joint.mimic) and mimic.leader == follower.name:
            joint.mimic = Mimic(
                leader.name, mimic.multiplier * ratio, mimic.multiplier * offset + mimic.offset
            )
    follower.mimic = Mimic(leader.name, ratio, offset)
    return abs(ratio) * follower.effort


def _pushing_frame(hand: Hand, object_size: float | None) -> Floats:
    """With no gripper, the tip lies just inside the far end of the last link."""
    tip = hand.arm.bodies.placements[hand.arm.description.tip][1]
    corners = np.concatenate(hand.pieces[hand.body] or [tip[None, :3, 3]])
    has_frame = np.linalg.norm(tip[:3, 3]) > 1e-6
    approach = hand.aligned(tip[:3, 3] if has_frame else (corners.min(axis=0) + corners.max(axis=0)) / 2)
    depth = TIP_DEPTH * (object_size or usual_object_size(hand.arm))
    point = tip[:3, 3] + approach * (((corners - tip[:3, 3]) @ approach).max() - depth)
    sideways = min(tip[:3, [1, 0]].T, key=lambda axis: round(abs(axis @ approach), 1))
    sideways = sideways - approach * (sideways @ approach)
    return _frame(approach, sideways / np.linalg.norm(sideways), point)


def _frame(approach: Floats, closing: Floats, point: Floats) -> Floats:
    pose = np.eye(4)
    pose[:3] = np.column_stack([np.cross(closing, approach), closing, approach, point])
    return pose


def _carries(robot: Description, body: str, link: str) -> bool:
    return any(joint.child == body for joint in chain_to(robot, link))
