"""Where an arm's bodies are, and how fast a point moves with each joint.

These are compiled loops over the `BODY` table; `Arm` is the friendly face on them.
"""

import math

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.robot.bodies import Bodies
from reacharm.robot.description import Mimic
from reacharm.robot.mechanics.vectors import (
    Vector,
    add,
    compiled,
    cross,
    multiply,
    scale,
    store,
    subtract,
    turn,
    vector,
)

# Row 0 is the base. Every other body hangs on a joint whose position is ratio * q[driver] + offset.
BODY = np.dtype(
    [
        ("parent", np.int64),
        ("slides", np.int64),
        ("driver", np.int64),
        ("ratio", np.float64),
        ("offset", np.float64),
        ("origin_axes", np.float64, (3, 3)),  # rows: the joint frame's x, y and z in the parent's frame
        ("origin", np.float64, 3),
        ("axis", np.float64, 3),
        ("mass", np.float64),
        ("center", np.float64, 3),
        ("inertia", np.float64, (3, 3)),
    ]
)


def body_table(bodies: Bodies) -> Array:
    names = list(bodies.links)
    drivers = [joint.name for joint in bodies.joints if joint.mimic is None]
    table = np.zeros(len(names), BODY)
    for row, joint in enumerate(bodies.joints, start=1):
        link, mimic = bodies.links[joint.child], joint.mimic or Mimic(joint.name)
        table[row] = (
            *(names.index(joint.parent), joint.kind == "prismatic"),
            *(drivers.index(mimic.leader), mimic.multiplier, mimic.offset),
            *(joint.origin[:3, :3].T, joint.origin[:3, 3], joint.axis),
            *(link.mass, link.center, link.inertia),
        )
    return table


@compiled
def place_bodies(bodies: Array, q: Floats, rotations: Floats, origins: Floats) -> None:
    """Forward kinematics: fill each body's world rotation (bodies, 3, 3) and origin (bodies, 3)."""
    for row in range(3):
        origins[0, row] = 0.0
        for column in range(3):
            rotations[0, row, column] = row == column
    for index in range(1, len(bodies)):
        body = bodies[index]
        parent = rotations[body["parent"]]
        position = body["ratio"] * q[body["driver"]] + body["offset"]
        angle, slide = (0.0, position) if body["slides"] else (position, 0.0)
        cosine, sine = math.cos(angle), math.sin(angle)

        axis = (0.0, 0.0, 0.0)
        for column in range(3):
            axis = add(axis, scale(body["axis"][column], vector(body["origin_axes"][column])))
        for column in range(3):
            turned = multiply(parent, turn(vector(body["origin_axes"][column]), axis, cosine, sine))
            rotations[index, 0, column], rotations[index, 1, column], rotations[index, 2, column] = turned
        shift = multiply(parent, add(vector(body["origin"]), scale(slide, axis)))
        store(origins[index], add(vector(origins[body["parent"]]), shift))


@compiled
def point_jacobian(
    bodies: Array, rotations: Floats, origins: Floats, index: int, local: Vector, jacobian: Floats
) -> Vector:
    """Return the world position of a point on body `index`, and fill `jacobian` (joints, 2, 3).

    Row j holds the point's linear and angular velocity for a unit speed of joint j.
    """
    point = add(vector(origins[index]), multiply(rotations[index], local))
    jacobian.fill(0.0)
    while index > 0:
        body = bodies[index]
        axis = scale(body["ratio"], multiply(rotations[index], vector(body["axis"])))
        linear, angular = jacobian[body["driver"], 0], jacobian[body["driver"], 1]
        if body["slides"]:
            store(linear, add(vector(linear), axis))
        else:
            store(linear, add(vector(linear), cross(axis, subtract(point, vector(origins[index])))))
            store(angular, add(vector(angular), axis))
        index = body["parent"]
    return point


@compiled
def body_poses(bodies: Array, q: Floats) -> tuple[Floats, Floats]:
    """Rotations (arms, bodies, 3, 3) and origins (arms, bodies, 3), for q (arms, joints)."""
    rotations, origins = np.empty((len(q), len(bodies), 3, 3)), np.empty((len(q), len(bodies), 3))
    for arm in range(len(q)):
        place_bodies(bodies, q[arm], rotations[arm], origins[arm])
    return rotations, origins


@compiled
def point_motion(bodies: Array, index: int, local: Floats, q: Floats, qd: Floats) -> tuple[Floats, Floats]:
    """A point's position and velocity, each (arms, 3), for q and qd (arms, joints)."""
    positions, velocities = np.empty((len(q), 3)), np.empty((len(q), 3))
    rotations, origins = np.empty((len(bodies), 3, 3)), np.empty((len(bodies), 3))
    jacobian = np.empty((q.shape[1], 2, 3))
    for arm in range(len(q)):
        place_bodies(bodies, q[arm], rotations, origins)
        store(positions[arm], point_jacobian(bodies, rotations, origins, index, vector(local), jacobian))
        velocity = (0.0, 0.0, 0.0)
        for joint in range(q.shape[1]):
            velocity = add(velocity, scale(qd[arm, joint], vector(jacobian[joint, 0])))
        store(velocities[arm], velocity)
    return positions, velocities
