"""Joint positions that put the tip at a point with the tool pointing down, by weighted least squares.

Three wishes count, each far more than the next: the point, the tool's direction, and a home configuration.
So an arm with few joints tilts its tool, and one with many does not drift.
"""

import math

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.robot.mechanics.kinematics import place_bodies, point_jacobian
from reacharm.robot.mechanics.vectors import compiled, invert, multiply, vector

# What a radian of the tool's direction, and a radian of a joint from home, count as in reaches of the arm.
DIRECTION_WEIGHT, HOME_WEIGHT = 0.015, 0.0015


@compiled
def point_tool_down(
    bodies: Array,
    index: int,
    tip: Floats,
    reach: float,
    units: Floats,
    limits: Floats,
    home: Floats,
    q: Floats,
    points: Floats,
    headings: Floats,
    turns: bool,
    rounds: int,
) -> None:
    """Move each row of q (arms, joints) in place, so that the tip gets to `points` (arms, 3).

    `tip` (4, 4) is its pose in body `index`. Its z axis turns down and, if it `turns`, its y axis to
    `headings` (arms,), in radians from the world's y. `units` (joints,) is how much of each joint counts as a
    radian, and `limits` is (2, joints). Joints beyond `len(home)` stay as they are.
    """
    joints = len(home)
    rotations, origins = np.empty((len(bodies), 3, 3)), np.empty((len(bodies), 3))
    jacobian, errors = np.empty((q.shape[1], 2, 3)), np.empty(6)
    slopes = jacobian.reshape(q.shape[1], 6)
    normal, pull = np.empty((joints, joints)), np.empty(joints)
    weights = np.array([1 / reach] * 3 + [DIRECTION_WEIGHT] * 2 + [DIRECTION_WEIGHT * turns])
    for arm in range(len(q)):
        now = q[arm]
        for _ in range(rounds):
            place_bodies(bodies, now, rotations, origins)
            point = point_jacobian(bodies, rotations, origins, index, vector(tip[:, 3]), jacobian)
            side, ahead = (
                multiply(rotations[index], vector(tip[:, 1])),
                multiply(rotations[index], vector(tip[:, 2])),
            )
            level = math.hypot(ahead[0], ahead[1]) + 1e-12
            tilt = math.atan2(level, -ahead[2])
            turn = (headings[arm] - math.atan2(-side[0], side[1]) + math.pi) % (2 * math.pi) - math.pi
            for axis in range(3):
                errors[axis] = points[arm, axis] - point[axis]
            errors[3], errors[4], errors[5] = -ahead[1] / level * tilt, ahead[0] / level * tilt, turn
            for row in range(6):
                errors[row] *= weights[row]
                for joint in range(joints):
                    slopes[joint, row] *= weights[row] * units[joint]

            # The linear model is off by about the error that is left, so that much damping keeps it steady.
            miss = math.sqrt(errors[0] ** 2 + errors[1] ** 2 + errors[2] ** 2)
            damping = 0.3 * miss + 0.3 * DIRECTION_WEIGHT**2 * (tilt + turns * abs(turn))
            for joint in range(joints):
                pull[joint] = HOME_WEIGHT**2 * (home[joint] - now[joint]) / units[joint]
                for row in range(6):
                    pull[joint] += slopes[joint, row] * errors[row]
                if now[joint] <= limits[0, joint] if pull[joint] < 0 else now[joint] >= limits[1, joint]:
                    pull[joint] = 0.0  # it is at a limit, so the others do without it
                    slopes[joint].fill(0.0)
                for other in range(joint + 1):
                    total = HOME_WEIGHT**2 + damping if other == joint else 0.0
                    for row in range(6):
                        total += slopes[joint, row] * slopes[other, row]
                    normal[joint, other] = normal[other, joint] = total
            invert(normal)
            largest = 0.0
            for joint in range(joints):
                step = 0.0
                for other in range(joints):
                    step += normal[joint, other] * pull[other]
                now[joint] = min(max(now[joint] + step * units[joint], limits[0, joint]), limits[1, joint])
                largest = max(largest, abs(step))
            if largest < 1e-4:
                break
