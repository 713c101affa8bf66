"""Which way is up, and where the floor is."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm
from reacharm.robot.bodies import attach
from reacharm.robot.config import ArmConfig
from reacharm.robot.description import Description, Link
from reacharm.robot.loading.geometry import lowest_point, outline
from reacharm.robot.loading.repairs import report
from reacharm.robot.loading.tree import arm_length, unused_name
from reacharm.robot.loading.urdf_reader import rotation_from_rpy
from reacharm.robot.simulator import FLOOR


def free_the_floors_name(robot: Description) -> None:
    """In contacts that name means our floor, so a link cannot keep it."""
    if FLOOR not in robot.links:
        return
    robot.links[FLOOR].name = new = unused_name(robot, f"{FLOOR}_link")
    robot.links = {link.name: link for link in robot.links.values()}
    for joint in robot.joints:
        joint.parent, joint.child = (new if name == FLOOR else name for name in (joint.parent, joint.child))
    report(robot, f"Renamed to {new}", [FLOOR])


def mount(robot: Description, rpy: tuple[float, float, float]) -> None:
    """Turn the whole robot about its origin."""
    root, pose = next(iter(robot.links)), np.eye(4)
    pose[:3, :3] = rotation_from_rpy(rpy)
    robot.links[root] = attach(Link(root), robot.links[root], pose)
    for joint in robot.joints:
        if joint.parent == root:
            joint.origin = pose @ joint.origin


def find_floor(robot: Description, config: ArmConfig) -> float | None:
    """The height of the base's lowest point, or None if the arm is on a ceiling or a wall."""
    arm = Arm(robot)
    shapes = next(iter(arm.bodies.links.values())).collisions
    first_joint = float(arm.bodies.joints[0].origin[2, 3])
    lowest = min(map(lowest_point, shapes), default=min(0.0, first_joint))
    highest = outline(shapes)[:, 2].max() if shapes else max(0.0, first_joint)
    if (up := _level_column(arm, lowest)) is not None:
        if config.mount_rpy is None:
            raise InputError(_lies_on_its_side(up))
        robot.repairs.append("Left out the floor, as the arm is on a wall.")
        return None
    heights = arm.workspace[:, 2]
    # An arm that swings as far up as down is judged by the configuration that it was drawn in.
    drawn = arm.forward_kinematics(np.clip(0, arm.lower, arm.upper))[2]
    typical = 0.8 * heights.mean() + 0.2 * drawn
    if np.mean(heights < lowest - 1e-6) > 0.3 and typical < (lowest + highest) / 2 - 0.03 * arm.reach:
        robot.repairs.append("Left out the floor, as the arm hangs from its base.")
        return None
    return round(lowest, 6) + 0.0  # no negative zero


def _level_column(arm: Arm, floor: float) -> Floats | None:
    """Most arms rise from their base along the first joint's axis. That direction (3,), if it is level."""
    if arm.joint_count < 3 or arm.prismatic[0]:
        return None
    waist, shoulder = arm.bodies.joints[:2]
    base = outline(arm.bodies.links[waist.parent].collisions)
    middle = (base.min(axis=0) + base.max(axis=0)) / 2 if len(base) else np.zeros(3)
    axis, length = waist.origin[:3, :3] @ waist.axis, arm_length(arm.description)
    rise = axis @ ((waist.origin @ shoulder.origin)[:3, 3] - middle)
    off_centre = np.linalg.norm(np.cross(axis, waist.origin[:3, 3] - middle))
    # A shoulder on the side of a torso or a post is level too, but far above the floor.
    is_low = waist.origin[2, 3] - floor < 0.4 * length
    if abs(axis[2]) < 0.1 and is_low and abs(rise) > max(off_centre, 0.05 * length):
        return np.asarray(np.sign(rise) * axis)
    return None


def _lies_on_its_side(up: Floats) -> str:
    roll, pitch = np.arcsin(up[1].round()) + 0.0, -np.arcsin(up[0].round()) + 0.0
    if abs(up).max() < 0.999:
        roll, pitch = np.copysign(np.pi / 2, up[1]), -np.arcsin(up[0])
    return (
        "the arm lies on its side, as when a file is exported with y up. "
        f"Pass --mount-rpy {roll:.6g} {pitch:.6g} 0 to stand it up, or --mount-rpy 0 0 0 if it is on a wall."
    )
