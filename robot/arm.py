"""An arm's limits, kinematics and equations of motion.

Units are SI. Joint arrays are (..., joints), in the order of `joint_names`, and points are (..., 3) in
the base's frame. For a prismatic joint read metres and newtons for radians and N·m.
"""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.bodies import attach, weld
from reacharm.robot.description import Description, Link
from reacharm.robot.mechanics import drive, dynamics, kinematics, orientation
from reacharm.robot.mechanics.inverse_kinematics import move_tip_to

_LEVER = 0.25
"""To inverse kinematics, a radian of the tip's orientation counts as this part of the reach."""


class Perturbation(NamedTuple):
    """How a real arm differs from its file."""

    mass: Floats
    """A factor for each moving body's mass and inertia, (bodies − 1,)."""
    payload: float
    """Kilograms, as a point at the tip."""
    damping: Floats
    """A factor for each joint."""
    friction: Floats
    """N·m added to each joint's."""
    strength: Floats
    """A factor for each joint's effort limit."""


class Arm:
    def __init__(self, description: Description, gravity: float = dynamics.GRAVITY) -> None:
        self.description = description
        self.gravity = float(gravity)
        self.bodies = weld(description)
        self.body_table = table = kinematics.body_table(self.bodies)
        tip_body, tip_pose = self.bodies.placements[description.tip]
        self._tip_rotation = tip_pose[:3, :3]
        self._tip = (list(self.bodies.links).index(tip_body), tip_pose[:3, 3].copy())

        joints = description.driven_joints
        self.joint_names = [joint.name for joint in joints]
        self.joint_count = len(joints)
        self.grasps = description.gripper is not None and description.gripper.joint == joints[-1].name
        """Whether the last joint drives a gripper."""
        self.continuous = np.array([joint.kind == "continuous" for joint in joints])
        self._wraps = bool(self.continuous.any())
        self.prismatic = np.array([joint.kind == "prismatic" for joint in joints])
        # A continuous joint has no limits; its range is the one turn that poses are drawn from.
        self.lower = np.where(self.continuous, -np.pi, [joint.lower for joint in joints])
        self.upper = np.where(self.continuous, np.pi, [joint.upper for joint in joints])
        self.effort = np.array([joint.effort for joint in joints], float)
        self.speed = np.array([joint.speed for joint in joints], float)

        # coupling[i, j]: how fast movable joint i, which may be a mimic, turns with driven joint j.
        self.coupling = np.eye(self.joint_count)[table["driver"][1:]] * table["ratio"][1:, None]
        self.damping = np.array([joint.damping for joint in self.bodies.joints]) @ self.coupling**2
        self.friction = np.array([joint.friction for joint in self.bodies.joints]) @ abs(self.coupling)
        self.stops = np.where(self.continuous, [[-np.inf], [np.inf]], [self.lower, self.upper])
        limits = zip(self.effort, self.speed, self.damping, self.friction, *self.stops, strict=True)
        self._drives = np.array(list(limits), drive.DRIVE)

    def perturbed(self, perturbation: Perturbation) -> Arm:
        """A twin with other dynamics. Its `description` and `bodies` are still the file's."""
        twin = copy(self)
        twin.body_table = table = self.body_table.copy()
        table["mass"][1:] *= perturbation.mass
        table["inertia"][1:] *= perturbation.mass[:, None, None]
        index, point = self._tip
        carrier = Link("", table["mass"][index], table["center"][index], table["inertia"][index])
        loaded = attach(carrier, Link("", perturbation.payload, point), np.eye(4))
        for name in ("mass", "center", "inertia"):
            table[name][index] = getattr(loaded, name)
        twin._drives = drives = self._drives.copy()
        drives["effort"] = twin.effort = self.effort * perturbation.strength
        drives["damping"] = twin.damping = self.damping * perturbation.damping
        drives["friction"] = twin.friction = (self.friction + perturbation.friction).clip(0)
        return twin

    # Joint space

    def inner_range(self, fraction: float) -> Floats:
        """Lower and upper bounds (2, joints) of the middle `fraction` of each range."""
        margin = np.where(self.continuous, 0.0, (1 - fraction) / 2 * (self.upper - self.lower))
        return np.array([self.lower + margin, self.upper - margin])

    def random_poses(self, count: int, seed: int = 0) -> Floats:
        """Poses (count, joints) over the whole range, whether or not they collide."""
        return np.random.default_rng(seed).uniform(self.lower, self.upper, (count, self.joint_count))

    def difference(self, goal: Floats, q: Floats) -> Floats:
        """goal − q, with continuous joints taking the short way round."""
        change = goal - q
        if not self._wraps:
            return change
        turns: Floats = self.continuous * (2 * np.pi) * np.rint(change / (2 * np.pi))
        return change - turns

    def movable_positions(self, q: Floats) -> Floats:
        """Positions (..., movable) of all movable joints, mimics included."""
        return np.asarray(q @ self.coupling.T + self.body_table["offset"][1:])

    # Kinematics

    def tip_state(self, q: Floats, qd: Floats) -> tuple[Floats, Floats]:
        """The tip's position and velocity, each (arms, 3), for float64 q and qd (arms, joints)."""
        return kinematics.point_motion(self.body_table, *self._tip, q, qd)

    def forward_kinematics(self, q: ArrayLike) -> Floats:
        """The tip's position."""
        rows = self._rows(q)
        return self.tip_state(rows, np.zeros_like(rows))[0].reshape(*np.shape(q)[:-1], 3)

    def tip_rotation(self, q: ArrayLike) -> Floats:
        """(..., 3, 3), whose columns are the tip frame's axes."""
        rotations = kinematics.body_poses(self.body_table, self._rows(q))[0][:, self._tip[0]]
        return np.asarray(rotations @ self._tip_rotation).reshape(*np.shape(q)[:-1], 3, 3)

    def tip_orientation(self, q: ArrayLike) -> Floats:
        """The tip frame's orientation (..., 4), as x, y, z and w."""
        return orientation.to_quaternion(self.tip_rotation(q))

    def jacobian(self, q: ArrayLike) -> Floats:
        """The tip's velocity for a unit speed of each joint, (..., 3, joints)."""
        rows = self._rows(q)
        columns = [
            self.tip_state(rows, np.tile(unit, (len(rows), 1)))[1] for unit in np.eye(self.joint_count)
        ]
        return np.stack(columns, axis=-1).reshape(*np.shape(q)[:-1], 3, self.joint_count)

    def body_poses(self, q: ArrayLike) -> Floats:
        """The world pose (..., bodies, 4, 4) of each of `bodies.links`."""
        rotations, origins = kinematics.body_poses(self.body_table, self._rows(q))
        poses = np.tile(np.eye(4), (*origins.shape[:2], 1, 1))
        poses[..., :3, :3], poses[..., :3, 3] = rotations, origins
        return poses.reshape(*np.shape(q)[:-1], -1, 4, 4)

    def inverse_kinematics(
        self, target: ArrayLike, starts: ArrayLike, range_fraction: float = 1.0
    ) -> tuple[Floats, Floats]:
        """From each start, the pose (starts, joints) that comes nearest `target`, and its miss (starts,).

        `target` is a point (3,), and then perhaps a unit vector for the tip's z axis, or an orientation.
        """
        limits = np.where(self.continuous, [[-np.inf], [np.inf]], self.inner_range(range_fraction))
        poses = self._rows(starts).clip(*limits)
        goal = np.array(target, float)
        if goal.shape not in ((3,), (6,), (7,)):
            raise InputError(f"A target has 3 numbers, or 7 with an orientation, but got shape {goal.shape}.")
        rotation: Floats = np.eye(3)
        axis: Floats = self._tip_rotation[:, 2] * (len(goal) == 6)
        if len(goal) == 7:
            rotation = orientation.to_matrix(goal[3:]) @ self._tip_rotation.T
        elif len(goal) == 6:  # only what the rotation makes of this axis counts
            rotation = np.outer(goal[3:], axis)
        (index, point), lever = self._tip, _LEVER * self.reach * (len(goal) > 3)
        return poses, move_tip_to(
            self.body_table, index, point, goal[:3], rotation, axis, lever, poses, limits, self.radian**2
        )

    def angle_from(self, q: Floats, facing: Floats) -> Floats:
        """Radians (...,) from the tip to a quaternion (..., 4), or from its z axis to a vector (..., 3)."""
        if facing.shape[-1] == 4:
            return orientation.angle_between(self.tip_orientation(q), facing)
        return np.asarray(np.arccos(np.vecdot(self.tip_rotation(q)[..., 2], facing).clip(-1, 1)))

    def miss(self, target: Floats, q: Floats) -> float:
        """How far the tip at q (joints,) is from a target, as `inverse_kinematics` counts it."""
        distance = np.linalg.norm(self.forward_kinematics(q) - target[:3])
        angle = self.angle_from(q, target[3:]) if len(target) > 3 else 0.0
        return float(np.hypot(distance, _LEVER * self.reach * angle))

    @cached_property
    def workspace(self) -> Floats:
        """Tip positions (4096, 3) over the whole range of the joints."""
        # A gripper's joint is left out of the draw, so that the arm's reach does not depend on having one.
        moving = slice(self.joint_count - self.grasps)
        q = np.zeros((4096, self.joint_count))
        q[:, moving] = np.random.default_rng(0).uniform(
            self.lower[moving], self.upper[moving], q[:, moving].shape
        )
        return self.forward_kinematics(q)

    @cached_property
    def reach(self) -> float:
        """The radius in metres of a ball around the middle of the workspace that holds it."""
        middle = (self.workspace.min(axis=0) + self.workspace.max(axis=0)) / 2
        return float(np.linalg.norm(self.workspace - middle, axis=1).max())

    @cached_property
    def radian(self) -> Floats:
        """How much of each joint (joints,) counts as a radian: for one that slides, the arm's reach."""
        return np.where(self.prismatic, self.reach, 1.0)

    # Equations of motion: M(q)·q̈ + c(q, q̇) + g(q) + damping·q̇ + friction·sign(q̇) = τ

    def mass_matrix(self, q: ArrayLike) -> Floats:
        """M(q), (..., joints, joints)."""
        return self._equations(q, np.zeros(np.shape(q)), 0.0)[0]

    def gravity_torque(self, q: ArrayLike) -> Floats:
        """g(q): the torque that holds the arm still."""
        return self._equations(q, np.zeros(np.shape(q)), self.gravity)[1]

    def velocity_torque(self, q: ArrayLike, qd: ArrayLike) -> Floats:
        """c(q, q̇): Coriolis and centrifugal terms."""
        return self._equations(q, qd, 0.0)[1]

    def inverse_dynamics(self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike) -> Floats:
        """The torque that gives the acceleration `qdd`, damping and friction included."""
        mass_matrix, bias = self._equations(q, qd, self.gravity)
        losses = self.damping * np.asarray(qd) + self.friction * np.sign(qd)
        return np.asarray(np.einsum("...ij,...j->...i", mass_matrix, np.asarray(qdd)) + bias + losses)

    def forward_dynamics(self, q: ArrayLike, qd: ArrayLike, torque: ArrayLike) -> Floats:
        """The acceleration that `torque` gives, away from limits and contacts."""
        spare = np.asarray(torque) - self.inverse_dynamics(q, qd, np.zeros(np.shape(q)))
        return np.asarray(np.linalg.solve(self.mass_matrix(q), spare[..., None])[..., 0], float)

    def computed_torque(self, q: Floats, qd: Floats, qdd: Floats, period: float) -> Floats:
        """The torque (arms, joints), within the limits, for a mean acceleration `qdd` over `period`."""
        terms = dynamics.equations_of_motion(self.body_table, self.gravity, q, qd)
        return drive.torque_for_acceleration(self._drives, period, *terms, qd, qdd)

    def look_ahead(
        self, q: Floats, qd: Floats, command: Floats, resistance: Floats, period: float
    ) -> tuple[Floats, Floats]:
        """The net torque, and the speeds (arms, joints) that it gives after `period` if nothing is hit."""
        terms = dynamics.equations_of_motion(self.body_table, self.gravity, q, qd)
        return drive.look_ahead(self._drives, period, *terms, q, qd, command, resistance)

    def _equations(self, q: ArrayLike, qd: ArrayLike, gravity: float) -> tuple[Floats, Floats]:
        shape = np.shape(q)
        if np.shape(qd) != shape:
            raise InputError(f"q has shape {shape} and qd has shape {np.shape(qd)}; they must match.")
        mass_matrix, bias = dynamics.equations_of_motion(
            self.body_table, gravity, self._rows(q), self._rows(qd)
        )
        return mass_matrix.reshape(*shape, -1), bias.reshape(shape)

    def _rows(self, values: ArrayLike) -> Floats:
        # Compiled loops don't check their bounds.
        if np.shape(values)[-1:] != (self.joint_count,):
            names = ", ".join(self.joint_names)
            raise InputError(f"Expected one value for each of {names}, but got shape {np.shape(values)}.")
        return np.array(values, float, order="C").reshape(-1, self.joint_count)
