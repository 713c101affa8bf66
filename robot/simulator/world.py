"""PyBullet as a pure function: joint state and torque in, the next state and contacts out.

One world serves any number of arms in turn and remembers nothing between them. That is as fast as a
world for each arm, saves 29 MB an arm, and makes q and qd the whole state.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm
from reacharm.robot.bodies import attach
from reacharm.robot.description import Joint, Link, Shape
from reacharm.robot.mechanics import orientation
from reacharm.robot.simulator.bullet import Client, pybullet
from reacharm.robot.simulator.gears import add_gears, find_ballast

FLOOR = "floor"
# Fields of a PyBullet contact point.
_BODY_A, _BODY_B, _LINK_A, _LINK_B, _DISTANCE, _FORCE = 1, 2, 3, 4, 8, 9
# PyBullet's collision group and mask for a moving link.
_MOVING = (1, -1)
# The look-ahead misses a speed limit by a few percent. Past this ratio, a step is redone with brakes.
_FLUNG = 1.1


class Simulator:
    def __init__(
        self, arm: Arm, period: float = 0.02, substeps: int = 4, obstacles: Sequence[Shape] = ()
    ) -> None:
        """`period` is the seconds that one `step` lasts, split into `substeps` physics steps.

        `obstacles` are boxes and spheres in the base's frame.
        """
        self.arm, self.period, self.substeps = arm, period, substeps
        self._flung_speed = _FLUNG * arm.speed
        self._has_friction = arm.friction.any()
        self._has_mimics = not np.array_equal(arm.coupling, np.eye(arm.joint_count))
        self._ballast = find_ballast(arm)
        self._zeros = [0.0] * arm.joint_count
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
        self._obstacles = [_load_obstacle(shape, client) for shape in obstacles]
        self._parts |= {f"obstacle {number}": (body, -1) for number, body in enumerate(self._obstacles, 1)}
        for pair in arm.description.ignored_pairs:
            (body_a, link_a), (body_b, link_b) = (self._parts[name] for name in pair)
            pybullet.setCollisionFilterPair(body_a, body_b, link_a, link_b, 0, client)
        self._remembers_contacts = True

    def step(
        self, q: Floats, qd: Floats, torque: Floats, resistance: Floats | None = None
    ) -> tuple[Floats, Floats, Flags]:
        """Hold `torque` for one period, from q and qd, all (arms, joints).

        A servo's torque also falls by `resistance` times the speed at the period's end.
        Returns the new q and qd, and whether each arm touched anything at any physics step (arms,).
        """
        if not q.shape == qd.shape == torque.shape == (len(q), self.arm.joint_count):
            shapes = f"{q.shape}, {qd.shape} and {torque.shape}"
            raise InputError(
                f"q, qd and torque must all be (arms, {self.arm.joint_count}), but are {shapes}."
            )
        if np.count_nonzero(np.isfinite(torque)) < torque.size:  # half the cost of `all` on a small array
            raise InputError("The torque holds a NaN or an infinity; it must be finite.")
        client, arm = self._client.id, self.arm
        resistance = np.zeros(q.shape) if resistance is None else resistance
        net, end_speeds = arm.look_ahead(q, qd, torque, resistance, self.period)
        if self._ballast:
            net += self._ballast.inverse_dynamics(q, qd, (end_speeds - qd) / self.period)
        grips = self._grip(end_speeds).tolist() if self._has_friction else None
        states, touched = [], np.zeros(len(q), bool)
        for index, start in enumerate(self._starts(q, qd, net)):
            if grips:
                self._aim_motors(client, self._zeros, grips[index])
            touched[index] = self._advance(client, *start, self.substeps)
            if touched[index]:
                # The solver's order of contacts depends on earlier poses, so redo it from a clean slate.
                self._advance(client, *start, self.substeps)
            states += pybullet.getJointStates(self._body, self._driven, client)
        new_q = np.array([state[0] for state in states]).reshape(q.shape)
        new_qd = np.array([state[1] for state in states]).reshape(q.shape)
        if np.count_nonzero(flung := abs(new_qd) > self._flung_speed):
            for index in np.flatnonzero(flung.any(axis=1)).tolist():
                new_q[index], new_qd[index], touched[index] = self._step_with_brakes(
                    client, q[index], qd[index], net[index], self._grip(end_speeds[index])
                )
        return new_q, new_qd, touched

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
            point[_DISTANCE]
            for obstacle in self._obstacles
            for point in pybullet.getClosestPoints(self._body, obstacle, enough, physicsClientId=client)
            if point[_LINK_A] >= 0
        ]
        return float(min([enough, *gaps]))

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

    def _grip(self, end_speeds: Floats) -> Floats:
        """Motor forces for stuck joints, which the friction in the net torque alone would let creep."""
        return np.asarray(self.arm.friction * (abs(end_speeds) < 1e-6))

    def _starts(self, q: Floats, qd: Floats, net: Floats) -> Iterator[tuple[Any, Any, Any]]:
        """Each arm's positions, speeds and torques, as the lists that PyBullet takes."""
        if self._has_mimics:
            q, qd = self.arm.movable_positions(q), qd @ self.arm.coupling.T
        return zip(q[..., None].tolist(), qd[..., None].tolist(), net.tolist(), strict=True)

    def _advance(self, client: int, positions: Any, speeds: Any, forces: Any, physics_steps: int) -> bool:
        """Step one arm, and return whether it touched anything."""
        body, driven = self._body, self._driven
        contacts: tuple[Any, ...] = ()
        pybullet.resetJointStatesMultiDof(body, self._movable, positions, speeds, client)
        if self._remembers_contacts:
            self._forget_contacts(client)
        for _ in range(physics_steps):
            # A torque lasts one physics step.
            pybullet.setJointMotorControlArray(
                body, driven, pybullet.TORQUE_CONTROL, forces=forces, physicsClientId=client
            )
            pybullet.stepSimulation(client)
            contacts += pybullet.getContactPoints(-1, -1, -2, -2, client)
        self._remembers_contacts = bool(contacts)
        return bool(contacts) and any(point[_DISTANCE] < 0 or point[_FORCE] > 0 for point in contacts)

    def _step_with_brakes(
        self, client: int, q: Floats, qd: Floats, net: Floats, grip: Floats
    ) -> tuple[Floats, Floats, bool]:
        """Redo one arm's period after something that `net` did not foresee, such as an impact, flung a joint.

        A physics step that takes a joint past its speed limit is repeated with that joint's drive braking.
        """
        arm, touched = self.arm, False
        strength = arm.effort + arm.damping * arm.speed + arm.friction
        self._remembers_contacts = True  # so as to start from a clean slate
        for _ in range(self.substeps):
            (start,) = self._starts(q[None], qd[None], net[None])
            sides = np.zeros(arm.joint_count)  # ±1 for a joint that is braked at that speed limit
            while True:
                brakes = abs(sides) * (strength + sides * net).clip(0)
                self._aim_motors(client, (sides * arm.speed).tolist(), (grip + brakes).tolist())
                touching = self._advance(client, *start, 1)
                states = pybullet.getJointStates(self._body, self._driven, client)
                q, qd = np.array([state[:2] for state in states]).T
                too_fast = (abs(qd) > arm.speed) & (sides == 0)
                if not too_fast.any():
                    break
                sides += too_fast * np.sign(qd)
            touched |= touching
        self._aim_motors(client, self._zeros, self._zeros)
        return q, qd, touched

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

    def _overlaps(self, client: int, positions: Any) -> list[Any]:
        pybullet.resetJointStatesMultiDof(self._body, self._movable, positions, physicsClientId=client)
        if self._remembers_contacts:
            self._forget_contacts(client)
        pybullet.performCollisionDetection(client)
        points = pybullet.getContactPoints(-1, -1, -2, -2, client)
        self._remembers_contacts = bool(points)
        return [point for point in points if point[_DISTANCE] < 0]

    def _forget_contacts(self, client: int) -> None:
        """Contact points outlive a reset. Setting a link's collision group drops its own.

        Call it after the reset: it also files each link under its present pose, which orders the contacts.
        """
        for index in self._movable:
            pybullet.setCollisionFilterGroupMask(self._body, index, *_MOVING, client)

    def _parts_to_load(self) -> tuple[list[Link], list[Joint]]:
        links = self.arm.bodies.links
        if self._ballast:
            links = {name: attach(links[name], self._ballast.bodies.links[name], np.eye(4)) for name in links}
        return [*map(_link_for_bullet, links.values())], [*map(_joint_for_bullet, self.arm.bodies.joints)]

    def _load_arm(self, client: int) -> None:
        arm, (links, joints) = self.arm, self._parts_to_load()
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
        add_gears(joints, joint_index, body, client, self.period / self.substeps)

    def _load_floor(self, client: int) -> int | None:
        height = self.arm.description.floor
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


def _load_obstacle(shape: Shape, client: int) -> int:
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
