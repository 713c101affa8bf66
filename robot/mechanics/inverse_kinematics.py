"""Joint positions that bring the tip to a point, and turn it if asked, by damped least squares."""

import math

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.robot.mechanics.kinematics import place_bodies, point_jacobian
from reacharm.robot.mechanics.vectors import (
    Vector,
    add,
    compiled,
    cross,
    dot,
    invert,
    multiply,
    scale,
    store,
    subtract,
    vector,
)


@compiled
def move_tip_to(
    bodies: Array,
    index: int,
    local: Floats,
    target: Floats,
    rotation: Floats,
    axis: Floats,
    lever: float,
    q: Floats,
    limits: Floats,
    ease: Floats,
) -> Floats:
    """Move each row of q (starts, joints), in place, and return its remaining miss in metres.

    The point `local` of body `index` goes to `target` (3,), and that body turns to `rotation` (3, 3), where
    a radian counts as `lever` metres. With a `lever` of 0 it may turn as it likes. It may also spin
    about `axis` (3,), in its own frame, unless that is zero.
    `limits` is (2, joints). A joint with more `ease` (joints,) takes more of the motion.
    """
    starts, joints = q.shape
    size = 6 if lever else 3
    misses = np.empty(starts)
    rotations, origins = np.empty((len(bodies), 3, 3)), np.empty((len(bodies), 3))
    jacobian, error = np.empty((joints, 2, 3)), np.zeros((2, 3))
    slopes, errors = jacobian.reshape(joints, 6), error.reshape(6)
    normal, pull, weights = np.empty((size, size)), np.empty(size), np.empty(joints)
    for start in range(starts):
        pose, previous = q[start], math.inf
        for iteration in range(200):
            place_bodies(bodies, pose, rotations, origins)
            point = point_jacobian(bodies, rotations, origins, index, vector(local), jacobian)
            store(error[0], subtract(vector(target), point))
            if lever:
                spin, wanted = multiply(rotations[index], vector(axis)), multiply(rotation, vector(axis))
                if dot(spin, spin):
                    turn = _turn(cross(spin, wanted), dot(spin, wanted))
                else:
                    turn = _turn_between(rotations[index], rotation)
                store(error[1], scale(lever, turn))
                for joint in range(joints):
                    rate = vector(jacobian[joint, 1])
                    store(jacobian[joint, 1], scale(lever, subtract(rate, scale(dot(rate, spin), spin))))
            misses[start] = miss = math.sqrt(_dot(errors, errors, size))
            if miss < 1e-6 or iteration == 199:
                break
            if iteration % 5 == 0:
                if miss > 0.99 * previous:  # stuck against a limit or at full stretch
                    break
                previous = miss

            # The first pass finds the joints that push into a limit; the second does without them.
            for joint in range(joints):
                weights[joint] = ease[joint]
            for last_pass in range(2):
                for row in range(size):
                    for column in range(size):
                        # Damping that fades with the error is steady far away and quick nearby.
                        total = miss**2 + 1e-10 if row == column else 0.0
                        for joint in range(joints):
                            total += weights[joint] * slopes[joint, row] * slopes[joint, column]
                        normal[row, column] = total
                invert(normal)
                for row in range(size):
                    pull[row] = _dot(normal[row], errors, size)
                for joint in range(joints):
                    step = weights[joint] * _dot(slopes[joint], pull, size)
                    moved = min(max(pose[joint] + step, limits[0, joint]), limits[1, joint])
                    if last_pass:
                        pose[joint] = moved
                    elif moved == pose[joint]:
                        weights[joint] = 0.0
    return misses


@compiled
def _turn_between(start: Floats, end: Floats) -> Vector:
    """The axis times the angle that takes one rotation (3, 3) to another, in the world's frame."""
    axis, trace = (0.0, 0.0, 0.0), 0.0
    for column in range(3):
        a, b = vector(start[:, column]), vector(end[:, column])
        axis, trace = add(axis, cross(a, b)), trace + dot(a, b)
    return _turn(axis, trace - 1)  # which are twice the angle's sine long, and twice its cosine


@compiled
def _turn(axis: Vector, cosine: float) -> Vector:
    """The axis times the angle, from the axis times its sine."""
    length = math.sqrt(dot(axis, axis))
    angle = math.atan2(length, cosine)
    return scale(angle / length, axis) if length > 1e-12 else (angle, 0.0, 0.0)


@compiled
def _dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for index in range(size):
        total += a[index] * b[index]
    return total
