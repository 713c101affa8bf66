"""An arm in a PyBullet world of its own, with its floor and obstacles. The simulators build on it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm
from reacharm.robot.bodies import attach
from reacharm.robot.description import Joint, Link, Shape
from reacharm.robot.mechanics import orientation
from reacharm.robot.simulator.bullet import Client, pybullet
from reacharm.robot.simulator.gears import add_gears

FLOOR = "floor"
# Fields of a PyBullet contact point.
BODY_A, BODY_B, LINK_A, LINK_B, NORMAL, DISTANCE, FORCE = 1, 2, 3, 4, 7, 8, 9
# PyBullet's collision group and mask for a moving link.
MOVING = (1, -1)
_FLAGS = (
    pybullet.URDF_USE_INERTIA_FROM_FILE
    | pybullet.URDF_USE_SELF_COLLISION
    | pybullet.URDF_USE_IMPLICIT_CYLINDER
    | pybullet.URDF_IGNORE_VISUAL_SHAPES
)


class ArmModel:
    def __init__(
        self,
        arm: Arm,
        physics_step: float,
        obstacles: Sequence[Shape],
        ballast: Arm | None,
        floor: float | None,
        flags: int = 0,
    ) -> None:
        """`ballast` adds to the bodies (see `gears.py`), `floor` is a height, and `flags` are for loading."""
        self.arm, self.physics_step, self._ballast = arm, physics_step, ballast
        self._client = Client()
        client = self._client.id
        pybullet.setGravity(0, 0, -arm.gravity, client)
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=physics_step,
            useSplitImpulse=0,  # or a joint that crosses its limit stays there
            deterministicOverlappingPairs=1,
            physicsClientId=client,
        )
        self._load_arm(client, flags)
        self._floor = self._load_floor(client, floor)
        self._parts = {name: (self._body, index) for name, index in self._link_index.items()}
        if self._floor is not None:
            self._parts[FLOOR] = (self._floor, -1)
        self._obstacles = [load_obstacle(shape, client) for shape in obstacles]
        self._parts |= {f"obstacle {number}": (body, -1) for number, body in enumerate(self._obstacles, 1)}
        for pair in arm.description.ignored_pairs:
            (body_a, link_a), (body_b, link_b) = (self._parts[name] for name in pair)
            pybullet.setCollisionFilterPair(body_a, body_b, link_a, link_b, 0, client)
        self._remembers_contacts = True

    def collides(self, poses: Floats) -> bool:
        """Whether the arm touches itself, the floor or an obstacle in any of `poses` (poses, joints)."""
        client = self._client.id
        positions = self.arm.movable_positions(poses)[..., None].tolist()
        return any(self._overlaps(client, position) for position in positions)

    def clearance(self, q: Floats, enough: float) -> float:
        """Metres from the moving bodies to the nearest obstacle in the pose q (joints,), up to `enough`."""
        client, positions = self._client.id, self.arm.movable_positions(q)[:, None].tolist()
        pybullet.resetJointStatesMultiDof(self._body, self._movable, positions, physicsClientId=client)
        gaps = [
            point[DISTANCE]
            for obstacle in self._obstacles
            for point in pybullet.getClosestPoints(self._body, obstacle, enough, physicsClientId=client)
            if point[LINK_A] >= 0
        ]
        return float(min([enough, *gaps]))

    def touching_pairs(self, q: Floats) -> set[tuple[str, ...]]:
        """The sorted pairs of bodies, or `FLOOR`, that touch in the pose q (joints,)."""
        names = {part: name for name, part in self._parts.items()}
        points = self._overlaps(self._client.id, self.arm.movable_positions(q)[:, None].tolist())
        return {
            tuple(sorted((names[point[BODY_A], point[LINK_A]], names[point[BODY_B], point[LINK_B]])))
            for point in points
        }

    def close(self) -> None:
        self._client.close()

    def _check(self, q: Floats, qd: Floats, command: Floats, name: str) -> None:
        if not q.shape == qd.shape == command.shape == (len(q), self.arm.joint_count):
            shapes = f"{q.shape}, {qd.shape} and {command.shape}"
            raise InputError(
                f"q, qd and {name} must all be (arms, {self.arm.joint_count}), but are {shapes}."
            )
        if np.count_nonzero(np.isfinite(command)) < command.size:  # half the cost of `all` on a small array
            raise InputError(f"The {name} holds a NaN or an infinity; it must be finite.")

    def _aim_motors(self, client: int, speeds: list[float], forces: list[float]) -> None:
        """PyBullet's motors hold `speeds` with up to `forces`, and are solved together with the contacts."""
        pybullet.setJointMotorControlArray(
            self._body,
            self._driven,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=speeds,
            forces=forces,
            physicsClientId=client,
        )

    def _apply(self, client: int, torque: list[float]) -> None:
        """It lasts one physics step."""
        pybullet.setJointMotorControlArray(
            self._body, self._driven, pybullet.TORQUE_CONTROL, forces=torque, physicsClientId=client
        )

    def _overlaps(self, client: int, positions: Any) -> list[Any]:
        pybullet.resetJointStatesMultiDof(self._body, self._movable, positions, physicsClientId=client)
        if self._remembers_contacts:
            self._forget_contacts(client)
        pybullet.performCollisionDetection(client)
        points = pybullet.getContactPoints(-1, -1, -2, -2, client)
        self._remembers_contacts = bool(points)
        return [point for point in points if point[DISTANCE] < 0]

    def _forget_contacts(self, client: int) -> None:
        """Contact points outlive a reset. Setting a link's collision group drops its own.

        Call it after the reset: it also files each link under its present pose, which orders the contacts.
        """
        for index in self._movable:
            pybullet.setCollisionFilterGroupMask(self._body, index, *MOVING, client)

    def _parts_to_load(self) -> tuple[list[Link], list[Joint]]:
        links = self.arm.bodies.links
        if self._ballast:
            links = {name: attach(links[name], self._ballast.bodies.links[name], np.eye(4)) for name in links}
        return [*map(_link_for_bullet, links.values())], [*map(_joint_for_bullet, self.arm.bodies.joints)]

    def _load_arm(self, client: int, flags: int) -> None:
        arm, (links, joints) = self.arm, self._parts_to_load()
        self._body = body = self._client.load(links, joints, _FLAGS | flags)
        self._link_index = {links[0].name: -1} | {
            pybullet.getJointInfo(body, index, client)[12].decode(): index for index in range(len(joints))
        }
        joint_index = {joint.name: self._link_index[joint.child] for joint in arm.bodies.joints}
        self._movable = list(joint_index.values())
        self._driven = [joint_index[name] for name in arm.joint_names]

        # Links have a hidden drag, and joints a hidden speed cap of 100.
        pybullet.changeDynamics(
            body, -1, linearDamping=0, angularDamping=0, maxJointVelocity=1e3, physicsClientId=client
        )
        # Every joint starts with a motor that holds it, and a stop that a heavy arm breaks through.
        for index in self._movable:
            pybullet.setJointMotorControl2(
                body, index, pybullet.VELOCITY_CONTROL, force=0, physicsClientId=client
            )
            pybullet.changeDynamics(body, index, jointLimitForce=1e9, physicsClientId=client)
        self._gears = add_gears(joints, joint_index, body, client, self.physics_step)

    def _load_floor(self, client: int, height: float | None) -> int | None:
        if height is None:
            return None
        # Wide enough for shapes that stick out past the tip.
        half = 2.0 + 2 * (self.arm.reach + float(abs(self.arm.workspace).max()))
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_BOX, halfExtents=[half] * 3, physicsClientId=client
        )
        return int(
            pybullet.createMultiBody(0, shape, basePosition=(0, 0, height - half), physicsClientId=client)
        )


def load_obstacle(shape: Shape, client: int) -> int:
    kind = pybullet.GEOM_BOX if shape.kind == "box" else pybullet.GEOM_SPHERE
    half_sides = (np.broadcast_to(shape.size, 3) / 2).tolist()
    collider = pybullet.createCollisionShape(kind, shape.size[0], half_sides, physicsClientId=client)
    place, turn = shape.origin[:3, 3].tolist(), orientation.to_quaternion(shape.origin[:3, :3]).tolist()
    return int(pybullet.createMultiBody(0, collider, -1, place, turn, physicsClientId=client))


def _link_for_bullet(link: Link) -> Link:
    # PyBullet zeroes a tensor if one moment exceeds the sum of the others, as rounding makes a flat plate's.
    return replace(link, visuals=[], inertia=link.inertia + 1e-9 * np.trace(link.inertia) * np.eye(3))


def _joint_for_bullet(joint: Joint) -> Joint:
    joint = replace(joint, damping=0.0, friction=0.0)
    # A follower goes where its leader takes it; stops of its own would fight the gear.
    return replace(joint, lower=-1e9, upper=1e9) if joint.mimic else joint
