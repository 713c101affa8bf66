"""Ranges, speeds and efforts for the joints whose file gives none that can be used."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.arm import Arm
from reacharm.robot.description import Description, Joint
from reacharm.robot.loading.repairs import report
from reacharm.robot.loading.tree import arm_length

DEFAULT_TURN_SPEED = 3.0  # rad/s
ENDLESS_RANGE = 200.0  # rad or m: exporters write ±1e16 or ±999 for "no limit"
SECONDS_TO_SPEED = 0.4
# An arm is too weak if gravity beats a motor in more than this share of poses.
TOLERATED_OVERLOAD = 0.05


def read_ranges(robot: Description) -> None:
    """Put swapped limits in order, and narrow them to the soft limits, as ROS's controllers do."""
    joints = [joint for joint in robot.joints if joint.kind in ("revolute", "prismatic")]
    # From 0 to -1 is PyBullet's way to say that there is no range.
    swapped = [
        joint for joint in joints if joint.lower > joint.upper and (joint.lower, joint.upper) != (0, -1)
    ]
    narrowed = []
    for joint in swapped:
        joint.lower, joint.upper = joint.upper, joint.lower
    for joint in joints:
        hard = (joint.lower, joint.upper) if joint.lower < joint.upper else (-np.inf, np.inf)
        lower, upper = max(hard[0], joint.soft_range[0]), min(hard[1], joint.soft_range[1])
        if 0 < upper - lower < hard[1] - hard[0]:  # exporters write zeros for "no soft limits"
            joint.lower, joint.upper = lower, upper
            narrowed.append(joint.name)
    report(robot, "Swapped a lower limit that was above the upper", (joint.name for joint in swapped))
    report(robot, "Narrowed the range to the safety controller's soft limits", narrowed)


def repair_ranges(robot: Description) -> None:
    joints = robot.driven_joints
    ignored = [joint.name for joint in joints if joint.kind == "continuous" and joint.lower < joint.upper]
    report(robot, "Ignored the range of continuous joints", ignored)
    endless = [joint for joint in joints if joint.kind == "revolute" and _width(joint) > ENDLESS_RANGE]
    for joint in endless:
        joint.kind = "continuous"
    report(robot, "Made continuous, as the range is endless", (joint.name for joint in endless))

    guessed = [j for j in joints if j.kind != "continuous" and not 0 < _width(j) <= ENDLESS_RANGE]
    for joint in guessed:
        joint.lower = joint.upper = 0.0
    slide = float(f"{arm_length(robot) / 4:.2g}")
    for joint in joints:
        if joint.kind == "continuous" or not _width(joint):
            joint.upper = slide if joint.kind == "prismatic" else np.pi
            joint.lower = -joint.upper
    report(robot, "Replaced a missing or empty range", (f"{j.name} (±{j.upper:.3g})" for j in guessed))
    _fit_mimic_ranges(robot)


def repair_speeds_and_losses(robot: Description) -> None:
    slow = [joint for joint in robot.driven_joints if not 0 < joint.speed < np.inf]
    for joint in slow:
        joint.speed = _width(joint) if joint.kind == "prismatic" else DEFAULT_TURN_SPEED
    report(robot, "Set a missing or zero speed limit", (f"{j.name} ({j.speed:.3g})" for j in slow))
    wrong = []
    for joint in robot.joints:
        for loss in ("damping", "friction"):
            if not 0 <= getattr(joint, loss) < np.inf:
                setattr(joint, loss, 0.0)
                wrong.append(joint.name)
    report(robot, "Set an impossible damping or friction to zero", wrong)


def repair_efforts(robot: Description, tip_force: float = 0.0) -> None:
    """An estimated effort also lets the tip push with `tip_force` newtons."""
    missing = {i: joint for i, joint in enumerate(robot.driven_joints) if not 0 < joint.effort < np.inf}
    if missing:
        efforts = ample_efforts(Arm(robot), tip_force)
        for index, joint in missing.items():
            joint.effort = float(efforts[index])
    report(
        robot, "Set a missing or zero effort limit", (f"{j.name} ({j.effort:g})" for j in missing.values())
    )

    # A mimic has no motor, but other readers of the saved file want numbers.
    joints = {joint.name: joint for joint in robot.joints}
    for joint in robot.joints:
        if joint.mimic and not 0 < joint.effort < np.inf:
            joint.effort = joints[joint.mimic.leader].effort
        if joint.mimic and not 0 < joint.speed < np.inf:
            joint.speed = joints[joint.mimic.leader].speed * abs(joint.mimic.multiplier)


def gravity_loads(arm: Arm) -> Floats:
    """The size of each joint's holding torque in many poses, (poses, joints)."""
    return np.abs(arm.gravity_torque(arm.random_poses(2000)))


def ample_efforts(arm: Arm, tip_force: float = 0.0) -> Floats:
    """Efforts (joints,) that hold the arm up and move it briskly, rounded to two digits."""
    poses = arm.random_poses(2000)
    # A speed limit may be a placeholder, so ask for no more than crossing the range in a second.
    speeds = np.minimum(arm.speed, arm.upper - arm.lower)
    qd, change = np.random.default_rng(1).uniform(-speeds, speeds, (2, *poses.shape))
    moving = np.quantile(abs(arm.inverse_dynamics(poses, qd, change / SECONDS_TO_SPEED)), 0.99, axis=0)
    needed = np.maximum(1.25 * moving, 2 * gravity_loads(arm).max(axis=0))
    if tip_force:  # a joint whose axis passes through the tip meets it at the tool's edge
        needed += tip_force * np.linalg.norm(arm.jacobian(poses[:100]), axis=1).max(axis=0).clip(
            arm.reach / 20
        )
    # A light wrist also has to withstand the knocks that the big joints give it.
    for alike in (arm.prismatic, ~arm.prismatic):
        needed[alike] = needed[alike].clip(min=needed[alike].max(initial=0) / 200)
    return np.array([float(f"{effort:.2g}") for effort in needed])


def _width(joint: Joint) -> float:
    return joint.upper - joint.lower


def _fit_mimic_ranges(robot: Description) -> None:
    """A follower must be free to go wherever its leader takes it."""
    joints, widened = {joint.name: joint for joint in robot.joints}, []
    for joint in robot.joints:
        if (mimic := joint.mimic) is None or joint.kind == "continuous":
            continue
        leader = joints[mimic.leader]
        lower, upper = sorted(mimic.multiplier * end + mimic.offset for end in (leader.lower, leader.upper))
        if leader.kind == "continuous" and joint.kind == "revolute":
            joint.kind = "continuous"
        elif -np.inf < joint.lower <= lower + 1e-9 and upper - 1e-9 <= joint.upper < np.inf:
            continue
        joint.lower, joint.upper = lower, upper
        widened.append(joint.name)
    report(robot, "Fitted a mimic's range to its leader's", widened)
