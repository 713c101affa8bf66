"""What a joint's drive does over one control step: damping and the speed limit.

PyBullet ignores speed limits, and its own damping blows up on light wrists. So we look one control
step ahead with the equations of motion and hand it the net torque. Friction stays with PyBullet.
"""

import math

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.robot.vectors import compiled, invert

DRIVE = np.dtype([(name, np.float64) for name in ("effort", "speed", "damping", "friction")])


@compiled
def net_torque(
    drives: Array, period: float, mass_matrix: Floats, bias: Floats, qd: Floats, command: Floats
) -> Floats:
    """The torque (arms, joints) that acts for `period` seconds: the drive's, less damping.

    The drive gives the command, within its effort limit, unless that would end the step above the speed
    limit; then it gives the nearest torque that does not.
    """
    arms, joints = qd.shape
    net = np.empty((arms, joints))
    response, lag = np.empty((joints, joints)), np.empty(joints)
    wanted, motor, friction, end_speed = (
        np.empty(joints),
        np.empty(joints),
        np.empty(joints),
        np.empty(joints),
    )
    for arm in range(arms):
        # response[i, j]: the speed that joint i gains over the step from a unit torque on joint j.
        _damping_lag(drives, period, mass_matrix[arm], response, lag)
        for row in range(joints):
            for column in range(joints):
                response[row, column] = mass_matrix[arm, row, column] / period
            response[row, row] += lag[row] * drives[row]["damping"]
        invert(response)

        for joint in range(joints):
            wanted[joint] = motor[joint] = _clip(command[arm, joint], drives[joint]["effort"])
            friction[joint], end_speed[joint] = 0.0, qd[arm, joint]
        for joint in range(joints):
            push = motor[joint] - bias[arm, joint] - drives[joint]["damping"] * qd[arm, joint]
            _push(response, joint, push, end_speed)

        # The joints are coupled, so settle friction and the limits one joint at a time (Gauss-Seidel).
        for _ in range(500):
            largest_change = 0.0
            for joint in range(joints):
                drive, gain = drives[joint], response[joint, joint]
                resisting = _clip(friction[joint] - end_speed[joint] / gain, drive["friction"])
                unlimited = end_speed[joint] + gain * (
                    resisting - friction[joint] + wanted[joint] - motor[joint]
                )
                excess = unlimited - _clip(unlimited, drive["speed"])
                driving = _clip(wanted[joint] - excess / gain, drive["effort"])
                change = resisting - friction[joint] + driving - motor[joint]
                friction[joint], motor[joint] = resisting, driving
                _push(response, joint, change, end_speed)
                largest_change = max(largest_change, abs(change) * gain)
            if largest_change < 1e-6:
                break

        for joint in range(joints):
            mean_speed = qd[arm, joint] + lag[joint] * (end_speed[joint] - qd[arm, joint])
            net[arm, joint] = motor[joint] - drives[joint]["damping"] * mean_speed
    return net


@compiled
def torque_for_acceleration(
    drives: Array, period: float, mass_matrix: Floats, bias: Floats, qd: Floats, acceleration: Floats
) -> Floats:
    """Computed torque (arms, joints): what gives this mean acceleration over `period`, within the limits."""
    arms, joints = qd.shape
    torque = np.empty((arms, joints))
    scratch, lag, gained = np.empty((joints, joints)), np.empty(joints), np.empty(joints)
    for arm in range(arms):
        _damping_lag(drives, period, mass_matrix[arm], scratch, lag)
        for joint in range(joints):
            end_speed = _clip(qd[arm, joint] + period * acceleration[arm, joint], drives[joint]["speed"])
            gained[joint] = end_speed - qd[arm, joint]
        for joint in range(joints):
            drive, end_speed = drives[joint], qd[arm, joint] + gained[joint]
            total = bias[arm, joint] + drive["damping"] * (qd[arm, joint] + lag[joint] * gained[joint])
            total += drive["friction"] * math.tanh(end_speed / 1e-3)  # the sign, without its chatter at rest
            for other in range(joints):
                total += mass_matrix[arm, joint, other] * gained[other] / period
            torque[arm, joint] = _clip(total, drive["effort"])
    return torque


@compiled
def _damping_lag(drives: Array, period: float, mass_matrix: Floats, scratch: Floats, lag: Floats) -> None:
    """Fill how far from its start speed to its end speed each joint's mean speed over the step lies.

    It is 1/2 for a heavy joint and nears 1 for a light one, and gives a lone joint its exact decay.
    """
    for row in range(len(lag)):
        for column in range(len(lag)):
            scratch[row, column] = mass_matrix[row, column]
    invert(scratch)
    for joint in range(len(lag)):
        decay = period * drives[joint]["damping"] * scratch[joint, joint]
        lag[joint] = 0.5 if decay < 1e-4 else -1.0 / math.expm1(-decay) - 1.0 / decay


@compiled
def _push(response: Floats, joint: int, torque: float, speeds: Floats) -> None:
    for other in range(len(speeds)):
        speeds[other] += response[other, joint] * torque


@compiled
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
