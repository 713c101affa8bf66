"""PyBullet as a pure function: joint state and torque in, the next state and contacts out.

One world serves any number of arms in turn and remembers nothing between them. That is as fast as a
world for each arm, saves 29 MB an arm, and makes q and qd the whole state.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm
from reacharm.robot.bullet import Client, pybullet

FLOOR = "floor"
# Fields of a PyBullet contact point.
_BODY_A, _BODY_B, _LINK_A, _LINK_B, _DISTANCE, _FORCE = 1, 2, 3, 4, 8, 9
# PyBullet's collision group and mask for a moving link.
_MOVING = (1, -1)


class Simulator:
    def __init__(self, arm: Arm, period: float = 0.02, substeps: int = 4) -> None:
        """`period` is the seconds that one `step` lasts, split into `substeps` physics steps."""
        self.arm, self.period, self.substeps = arm, period, substeps
        self._client = Client()
        client = self._client.id
        pybullet.setGravity(0, 0, -arm.gravity, client)
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=period / substeps,
            useSplitImpulse=0,  # or a joint that crosses its limit stays there
            deterministicOverlappingPairs=1,
            physicsClientId=client,
        )
        self._load_arm(client)
        self._floor = self._load_floor(client)
        self._parts = {name: (self._body, index) for name, index in self._link_index.items()}
        if self._floor is not None:
            self._parts[FLOOR] = (self._floor, -1)
        for pair in arm.description.ignored_pairs:
            (body_a, link_a), (body_b, link_b) = (self._parts[name] for name in pair)
            pybullet.setCollisionFilterPair(body_a, body_b, link_a, link_b, 0, client)
        self._forget_contacts(client)

    def step(self, q: Floats, qd: Floats, torque: Floats) -> tuple[Floats, Floats, Flags]:
        """Hold `torque` for one period, from q and qd, all (arms, joints).

        Returns the new q and qd, and whether each arm touched anything at any physics step (arms,).
        """
        if not np.isfinite(torque).all():
            raise InputError("The torque holds a NaN or an infinity; it must be finite.")
        client, arm = self._client.id, self.arm
        forces = arm.net_torque(q, qd, torque, self.period).tolist()
        positions = arm.movable_positions(q)[..., None].tolist()
        speeds = (qd @ arm.coupling.T)[..., None].tolist()
        states, touched = [], np.zeros(len(q), bool)
        for index, start in enumerate(zip(positions, speeds, forces, strict=True)):
            if contacts := self._advance(client, *start):
                touched[index] = any(point[_DISTANCE] < 0 or point[_FORCE] > 0 for point in contacts)
                self._forget_contacts(client)
                if touched[index]:
                    # The solver's order of contacts depends on earlier poses, so redo it from a clean slate.
                    self._advance(client, *start)
                    self._forget_contacts(client)
            states += pybullet.getJointStates(self._body, self._driven, client)
        new_q = np.array([state[0] for state in states]).reshape(q.shape)
        return new_q, np.array([state[1] for state in states]).reshape(q.shape), touched

    def collides(self, poses: Floats) -> bool:
        """Whether the arm touches itself or the floor in any of `poses` (poses, joints)."""
        client = self._client.id
        positions = self.arm.movable_positions(poses)[..., None].tolist()
        return any(self._overlaps(client, position) for position in positions)

    def touching_pairs(self, q: Floats) -> set[tuple[str, ...]]:
        """The sorted pairs of bodies, or `FLOOR`, that touch in the pose q (joints,)."""
        names = {part: name for name, part in self._parts.items()}
        points = self._overlaps(self._client.id, self.arm.movable_positions(q)[:, None].tolist())
        return {
            tuple(sorted((names[point[_BODY_A], point[_LINK_A]], names[point[_BODY_B], point[_LINK_B]])))
            for point in points
        }

    def close(self) -> None:
        self._client.close()

    def _advance(self, client: int, positions: Any, speeds: Any, forces: list[float]) -> tuple[Any, ...]:
        """Step one arm for a period and return the contact points of every physics step."""
        body, driven, contacts = self._body, self._driven, ()
        pybullet.resetJointStatesMultiDof(body, self._movable, positions, speeds, client)
        for _ in range(self.substeps):
            # A torque lasts one physics step.
            pybullet.setJointMotorControlArray(
                body, driven, pybullet.TORQUE_CONTROL, forces=forces, physicsClientId=client
            )
            pybullet.stepSimulation(client)
            contacts += pybullet.getContactPoints(-1, -1, -2, -2, client)
        return contacts

    def _overlaps(self, client: int, positions: Any) -> list[Any]:
        pybullet.resetJointStatesMultiDof(self._body, self._movable, positions, physicsClientId=client)
        pybullet.performCollisionDetection(client)
        points = pybullet.getContactPoints(-1, -1, -2, -2, client)
        if points:
            self._forget_contacts(client)
        return [point for point in points if point[_DISTANCE] < 0]

    def _forget_contacts(self, client: int) -> None:
        """Contact points outlive a reset. Setting a link's collision group drops its own."""
        for index in self._movable:
            pybullet.setCollisionFilterGroupMask(self._body, index, *_MOVING, client)

    def _load_arm(self, client: int) -> None:
        arm, bodies = self.arm, self.arm.bodies
        links = [replace(link, visuals=[]) for link in bodies.links.values()]
        joints = [replace(joint, damping=0.0, friction=0.0) for joint in bodies.joints]
        flags = (
            pybullet.URDF_USE_INERTIA_FROM_FILE
            | pybullet.URDF_USE_SELF_COLLISION
            | pybullet.URDF_USE_IMPLICIT_CYLINDER
            | pybullet.URDF_IGNORE_VISUAL_SHAPES
        )
        self._body = body = self._client.load(links, joints, flags)
        self._link_index = {links[0].name: -1} | {
            pybullet.getJointInfo(body, index, client)[12].decode(): index for index in range(len(joints))
        }
        joint_index = {joint.name: self._link_index[joint.child] for joint in joints}
        self._movable = list(joint_index.values())
        self._driven = [joint_index[name] for name in arm.joint_names]

        # Links have a hidden drag, and joints a hidden speed cap of 100.
        pybullet.changeDynamics(
            body, -1, linearDamping=0, angularDamping=0, maxJointVelocity=1e3, physicsClientId=client
        )
        # Every joint starts with a motor that holds it. Aimed at rest with the friction's force, it is friction.
        friction = dict(zip(self._driven, arm.friction, strict=True))
        forces = [friction.get(index, 0.0) for index in self._movable]
        pybullet.setJointMotorControlArray(
            body, self._movable, pybullet.VELOCITY_CONTROL, forces=forces, physicsClientId=client
        )
        for joint in joints:
            if joint.mimic:
                follower, leader = joint_index[joint.name], joint_index[joint.mimic.leader]
                gear = pybullet.createConstraint(
                    body, leader, body, follower, pybullet.JOINT_GEAR, *np.eye(3), physicsClientId=client
                )
                ratio = -1 / joint.mimic.multiplier
                pybullet.changeConstraint(gear, gearRatio=ratio, maxForce=1e9, physicsClientId=client)

    def _load_floor(self, client: int) -> int | None:
        height = self.arm.description.floor
        if height is None:
            return None
        half = 2 * (self.arm.reach + float(abs(self.arm.workspace).max()))
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_BOX, halfExtents=[half] * 3, physicsClientId=client
        )
        return int(
            pybullet.createMultiBody(0, shape, basePosition=(0, 0, height - half), physicsClientId=client)
        )
