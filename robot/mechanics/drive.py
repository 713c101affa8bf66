"""What acts on a joint over one control step: its drive, damping, friction and stops.

PyBullet ignores effort, speed limits and friction, and its own damping blows up on light wrists. So we
look one control step ahead with the equations of motion and hand it the net torque.
"""

import math

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.robot.mechanics.vectors import compiled, invert

DRIVE = np.dtype(
    [(name, np.float64) for name in ("effort", "speed", "damping", "friction", "lower", "upper")]
)


@compiled
def look_ahead(
    drives: Array,
    period: float,
    mass_matrix: Floats,
    bias: Floats,
    q: Floats,
    qd: Floats,
    command: Floats,
    resistance: Floats,
) -> tuple[Floats, Floats]:
    """The net torque to hold for `period` seconds and the speed that it should end at, each (arms, joints).

    The drive gives the command, within its effort limit, unless that would end the step above the speed
    limit; then it gives the nearest torque that does not. A servo's command falls by `resistance` times
    the end speed.
    """
    arms, joints = qd.shape
    net, end_speeds = np.empty((arms, joints)), qd.copy()
    response, lag = np.empty((joints, joints)), np.empty(joints)
    for arm in range(arms):
        torque, end_speed = net[arm], end_speeds[arm]
        # response[i, j]: the speed that joint i gains over the step from a unit torque on joint j.
        _damping_lag(drives, period, mass_matrix[arm], response, lag)
        for row in range(joints):
            for column in range(joints):
                response[row, column] = mass_matrix[arm, row, column] / period
            response[row, row] += lag[row] * drives[row]["damping"]
        invert(response)

        # Start from the torques that keep every speed, and settle one joint at a time (Gauss-Seidel).
        for joint in range(joints):
            torque[joint] = bias[arm, joint] + drives[joint]["damping"] * qd[arm, joint]
        for _ in range(500):
            largest_change = 0.0
            for joint in range(joints):
                drive, gain = drives[joint], response[joint, joint]
                coasting = end_speed[joint] - gain * torque[joint]
                speed = _driven_speed(drive, coasting, gain, command[arm, joint], resistance[arm, joint])
                change = (
                    _short_of_stops(drive, period, q[arm, joint], qd[arm, joint], speed) - end_speed[joint]
                )
                torque[joint] += change / gain
                for other in range(joints):
                    end_speed[other] += response[other, joint] * change / gain
                largest_change = max(largest_change, abs(change))
            if largest_change < 1e-7:
                break

        for joint in range(joints):
            mean_speed = qd[arm, joint] + lag[joint] * (end_speed[joint] - qd[arm, joint])
            torque[joint] -= drives[joint]["damping"] * mean_speed
    return net, end_speeds


@compiled
def _driven_speed(drive: np.void, coasting: float, gain: float, command: float, resistance: float) -> float:
    """One joint's end speed under its drive and friction. With neither, it would end at `coasting`."""
    grip, most = gain * drive["friction"], gain * drive["effort"]
    asked = _slowed(coasting + gain * command, grip) / (1 + gain * resistance)
    lowest, highest = _slowed(coasting - most, grip), _slowed(coasting + most, grip)
    return min(max(_clip(asked, drive["speed"]), lowest), highest)


@compiled
def _short_of_stops(
    drive: np.void, period: float, position: float, start_speed: float, speed: float
) -> float:
    """A joint gains no speed that would carry it through a stop. The impact is left to PyBullet.

    Otherwise the other joints would be given torque to keep up with an acceleration that never comes.
    """
    lowest = min((drive["lower"] - position) / period, start_speed, 0.0)
    highest = max((drive["upper"] - position) / period, start_speed, 0.0)
    return float(min(max(speed, lowest), highest))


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
def _slowed(speed: float, loss: float) -> float:
    """`speed` less up to `loss`, but never reversed."""
    return speed - _clip(speed, loss)


@compiled
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
