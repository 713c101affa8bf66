"""Mimic joints in PyBullet: a gear for each, and the ballast that lets its solver hold them.

The solver settles one constraint at a time. A light body between two heavy ones passes on only a little
in each round, so the gears would slip. PyBullet's arm therefore carries extra inertia on such bodies, and
its joints get the torque that moves this ballast, so that the motion is still the real arm's.
"""

from dataclasses import replace

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.arm import Arm
from reacharm.robot.description import Description, Joint, Link
from reacharm.robot.scene import DENSITY, size_to_grasp
from reacharm.robot.simulator.bullet import pybullet

# A geared body has at least this share of the inertia that its joint moves. What is left of the slip
# falls by about that share in each of the solver's rounds.
LEAST_SHARE = 0.05
SOLVER_ROUNDS = 300
FINGER_MASS = 1.5  # in masses of the gripper's usual cube
SPIN_UP = 0.003  # s that a gripper's motor takes to get to full speed, if up to four times that mass will do
SETTLED = 1e-6  # rad/s². The solver stops once a round changes no acceleration by more.


def find_ballast(arm: Arm) -> Arm | None:
    """An arm that moves like `arm` and is made of the ballast alone, or None if there is no need of any."""
    joints = [replace(joint, damping=0.0, friction=0.0) for joint in arm.bodies.joints]
    leaders = {joint.mimic.leader for joint in joints if joint.mimic}
    if not leaders:
        return None
    ungeared = Arm(replace(arm.description, joints=[replace(j, mimic=None) for j in arm.description.joints]))
    configurations = arm.random_poses(32)
    moved = _inertias(ungeared, arm.movable_positions(configurations)) | _inertias(arm, configurations)
    links = {name: Link(name, center=body.center) for name, body in arm.bodies.links.items()}
    for joint in (joint for joint in joints if joint.mimic or joint.name in leaders):
        body, ballast = arm.bodies.links[joint.child], links[joint.child]
        least = LEAST_SHARE * moved[joint.name]
        if joint.kind == "prismatic":
            ballast.mass = max(0.0, least - body.mass)
        else:
            ballast.inertia = max(0.0, least - float(joint.axis @ body.inertia @ joint.axis)) * np.eye(3)
    if not any(link.mass or link.inertia.any() for link in links.values()):
        return None
    return Arm(Description("ballast", links, joints, tip=joints[-1].child), arm.gravity)


def add_gears(
    joints: list[Joint], indices: dict[str, int], body: int, client: int, step: float
) -> dict[str, int]:
    """Tie each mimic to its leader, and return the gears' ids. `indices` are PyBullet's, by joint name."""
    gears = {}
    for joint in joints:
        if joint.mimic:
            follower, leader = indices[joint.name], indices[joint.mimic.leader]
            gears[joint.name] = gear = pybullet.createConstraint(
                body, follower, body, leader, pybullet.JOINT_GEAR, *np.eye(3), physicsClientId=client
            )
            ratio = -joint.mimic.multiplier or 1e-12  # PyBullet takes 0 for 1
            pybullet.changeConstraint(gear, gearRatio=ratio, maxForce=1e9, physicsClientId=client)
            # By default the solver would stop while a gear still slips.
            pybullet.setPhysicsEngineParameter(
                numSolverIterations=SOLVER_ROUNDS,
                solverResidualThreshold=(SETTLED * step) ** 2,
                physicsClientId=client,
            )
    return gears


def with_finger_ballast(arm: Arm) -> Arm | None:
    """As `find_ballast`, and each finger also moves like a mass of the order of the objects that it grips.

    A motor gains force only as fast as the solver's rounds stop what it drives, so a finger of a gram would
    barely squeeze. Real fingers feel heavy too, as they turn a motor through its gears.
    """
    gripper, ballast = arm.description.gripper, find_ballast(arm)
    if gripper is None or not arm.grasps:
        return ballast
    links = (
        ballast.description.links
        if ballast
        else {n: Link(n, center=b.center) for n, b in arm.bodies.links.items()}
    )
    joints = [replace(joint, damping=0.0, friction=0.0) for joint in arm.bodies.joints]
    mass = FINGER_MASS * DENSITY * size_to_grasp(gripper.opening_m) ** 3
    lever = gripper.opening_m / abs(gripper.open - gripper.closed)
    for joint, geared in zip(joints, arm.coupling[:, -1], strict=True):
        link, inertia = links[joint.child], mass * (1.0 if joint.kind == "prismatic" else lever**2)
        if joint.name == gripper.joint:
            inertia = float(np.clip(SPIN_UP * joint.effort / joint.speed, inertia, 4 * inertia))
        elif not geared or joint.child not in gripper.sides[0] + gripper.sides[1]:
            continue
        if joint.kind == "prismatic":
            link.mass = max(link.mass, inertia - arm.bodies.links[joint.child].mass)
        else:
            link.inertia = link.inertia + inertia * np.eye(3)
    return Arm(Description("ballast", links, joints, tip=joints[-1].child), arm.gravity)


def _inertias(arm: Arm, configurations: Floats) -> dict[str, float]:
    """The most that each driven joint moves, in kg·m² or kg."""
    diagonals = np.einsum("pjj->pj", arm.mass_matrix(configurations))
    return dict(zip(arm.joint_names, diagonals.max(axis=0).tolist(), strict=True))
