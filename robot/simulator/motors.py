"""What PyBullet's joint motors are told, so that they act as an arm's servos or as its bare drives.

A motor aims at a speed with up to a force, and is solved together with the contacts.
"""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.arm import Arm

SERVO_LAG = 0.05
"""Seconds. Within its limits, a servo moves at its distance from the target divided by this."""


def servo_gains(arm: Arm) -> tuple[Floats, Floats]:
    """Stiffness and damping (joints,) with which a torque-limited PD servo moves about like these servos.

    They are stiff, so another engine has to integrate the damping implicitly.
    """
    travel = np.where(arm.prismatic, arm.upper - arm.lower, 1.0)
    inertia = np.einsum("pjj->pj", arm.mass_matrix(arm.random_poses(64))).max(axis=0)
    load = abs(arm.gravity_torque(arm.random_poses(64))).max(axis=0) + arm.friction
    # Damped past critical, and sagging by at most two milliradians.
    stiffness = np.maximum(8 * inertia / SERVO_LAG**2, load / (0.002 * travel))
    if arm.grasps:  # the full force on anything thicker than a tenth of the stroke
        stiffness[-1] = max(stiffness[-1], 10 * arm.effort[-1] / (arm.upper[-1] - arm.lower[-1]))
    return stiffness, SERVO_LAG * stiffness


def servo_limits(arm: Arm) -> tuple[Floats, Floats]:
    """The force that friction leaves each servo, and the speed that damping lets it reach, each (joints,)."""
    spare = arm.effort - arm.friction
    speed = np.minimum(arm.speed, spare.clip(0) / (arm.damping + 1e-12))
    return np.where(spare > 0, spare, arm.friction), speed


def drive_by_torque(arm: Arm, q: Floats, qd: Floats, torque: Floats) -> tuple[Floats, Floats, Floats]:
    """A torque to apply, and each motor's speed and force, which together give `torque` less the losses.

    The motor carries what accelerates the joint. It aims at the speed at which damping or the speed limit
    would end that, so that a light joint cannot overshoot. All are (arms, joints).
    """
    bias = arm.gravity_torque(q) + arm.velocity_torque(q, qd)
    net = torque - bias
    stuck = abs(net) <= arm.friction
    final = (net - arm.friction * np.sign(net)) / (arm.damping + 1e-12)
    friction = arm.friction * np.where(qd == 0, np.sign(net), np.sign(qd))
    return (
        np.where(stuck, torque, bias),
        np.where(stuck, 0.0, final.clip(-arm.speed, arm.speed)),
        np.where(stuck, arm.friction + arm.damping * abs(qd), abs(net - friction - arm.damping * qd)),
    )
