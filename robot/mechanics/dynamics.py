"""The equations of motion, M(q)·q̈ + bias(q, q̇) = τ, by Newton and Euler.

Each body's force and moment are projected onto the joints through its Jacobian, which handles
branches and mimic joints with no special case.
"""

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.robot.mechanics.kinematics import place_bodies, point_jacobian
from reacharm.robot.mechanics.vectors import (
    Vector,
    add,
    compiled,
    cross,
    dot,
    multiply,
    multiply_transposed,
    scale,
    store,
    subtract,
    vector,
)

GRAVITY = 9.81


@compiled
def equations_of_motion(bodies: Array, gravity: float, q: Floats, qd: Floats) -> tuple[Floats, Floats]:
    """The mass matrix (arms, joints, joints), and gravity plus velocity terms (arms, joints)."""
    arms, joints = q.shape
    mass_matrix, bias = np.zeros((arms, joints, joints)), np.zeros((arms, joints))
    rotations, origins = np.empty((len(bodies), 3, 3)), np.empty((len(bodies), 3))
    jacobian = np.empty((joints, 2, 3))
    # Each body's angular velocity, angular acceleration and its origin's acceleration, at q̈ = 0.
    motion = np.zeros((len(bodies), 3, 3))
    motion[0, 2, 2] = gravity  # accelerating the base upwards is the same as gravity
    for arm in range(arms):
        place_bodies(bodies, q[arm], rotations, origins)
        for index in range(1, len(bodies)):
            body, rotation = bodies[index], rotations[index]
            parent = motion[body["parent"]]
            spin, spin_rate = vector(parent[0]), vector(parent[1])
            lever = subtract(vector(origins[index]), vector(origins[body["parent"]]))
            acceleration = _acceleration_at(parent, lever)
            rate = scale(body["ratio"] * qd[arm, body["driver"]], multiply(rotation, vector(body["axis"])))
            if body["slides"]:
                acceleration = add(acceleration, scale(2.0, cross(spin, rate)))
            else:
                spin, spin_rate = add(spin, rate), add(spin_rate, cross(spin, rate))
            store(motion[index, 0], spin)
            store(motion[index, 1], spin_rate)
            store(motion[index, 2], acceleration)

            center, inertia = vector(body["center"]), body["inertia"]
            force = scale(body["mass"], _acceleration_at(motion[index], multiply(rotation, center)))
            gyroscopic = cross(spin, _in_world(inertia, rotation, spin))
            moment = add(_in_world(inertia, rotation, spin_rate), gyroscopic)

            point_jacobian(bodies, rotations, origins, index, center, jacobian)
            for row in range(joints):
                linear, angular = vector(jacobian[row, 0]), vector(jacobian[row, 1])
                bias[arm, row] += dot(linear, force) + dot(angular, moment)
                momentum, angular_momentum = (
                    scale(body["mass"], linear),
                    _in_world(inertia, rotation, angular),
                )
                for column in range(joints):
                    mass_matrix[arm, row, column] += dot(momentum, vector(jacobian[column, 0]))
                    mass_matrix[arm, row, column] += dot(angular_momentum, vector(jacobian[column, 1]))
    return mass_matrix, bias


@compiled
def _acceleration_at(motion: Floats, lever: Vector) -> Vector:
    """Acceleration of the point at `lever` from a body's origin."""
    spin = vector(motion[0])
    return add(vector(motion[2]), add(cross(vector(motion[1]), lever), cross(spin, cross(spin, lever))))


@compiled
def _in_world(inertia: Floats, rotation: Floats, a: Vector) -> Vector:
    """R·I·Rᵀ·a"""
    return multiply(rotation, multiply(inertia, multiply_transposed(rotation, a)))
