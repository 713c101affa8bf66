"""An arm, a table and free objects, as a pure function of their state. Only contact moves an object.

As in `world.py`, one world serves all arms in turn and remembers nothing between them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm, Perturbation
from reacharm.robot.description import Link
from reacharm.robot.scene import Scene
from reacharm.robot.simulator.arm_model import (
    BODY_A,
    BODY_B,
    DISTANCE,
    FLOOR,
    FORCE,
    LINK_A,
    LINK_B,
    NORMAL,
    ArmModel,
)
from reacharm.robot.simulator.bullet import pybullet
from reacharm.robot.simulator.free_objects import PATCHES, SIZE_STEP, FreeObject
from reacharm.robot.simulator.gears import with_finger_ballast
from reacharm.robot.simulator.motors import SERVO_LAG, drive_by_torque, servo_gains, servo_limits
from reacharm.robot.simulator.randomized import LinkMasses, Masses

__all__ = ["PHYSICS_STEP", "ContactSimulator", "Contacts", "servo_gains"]

PHYSICS_STEP = 0.01  # s
SOLVER_ROUNDS, ROUNDS_PER_GEAR = 40, 10
SETTLED = 0.1  # m/s². The solver stops sooner once a round changes no acceleration by more.
# Bodies rest this many metres inside each other. Only then does PyBullet find a whole patch of contact at
# once, and not one point in each physics step, on which a cube would rock.
SLOP = 1e-4
# Seconds in which an overlap, or a gear's slip, mostly mends.
MENDING_TIME = 0.1
# A fingertip resists twisting as a pad with this share of the opening as its radius. PyBullet finds one point
# of contact on a finger at first, about which an object would swing freely.
PAD_RADIUS = 0.05
# The solver cannot stop a strong arm through a light object, which would sink into the table. So the servos
# stall, as a rigid object would make them, once they press down with this many times its weight.
CRUSHING = 15.0
# Metres. Fingers that start from one point of contact sink into a smaller object, and a linkage lets any
# object creep. There the arm gets whole patches too, which makes a grasp's steps take up to twice as long.
SMALL = 0.036


class Contacts(NamedTuple):
    forbidden: Flags
    """(arms,). At some physics step the arm touched itself, an obstacle or the floor, or else the table with
    anything but its gripper or last link."""
    touching: Flags
    """(arms, objects). The arm touched the object at some physics step."""
    gripped: Flags
    """(arms, objects). Both sides of the gripper press on the object at the end."""


class _Variant(NamedTuple):
    arm: Arm
    servo_forces: list[float]
    servo_speeds: list[float]
    links: Masses
    objects: list[list[float]]


class ContactSimulator(ArmModel):
    def __init__(self, arm: Arm, scene: Scene, period: float, physics_step: float = PHYSICS_STEP) -> None:
        """`period` is the seconds that one `step` lasts, in physics steps of at most `physics_step`."""
        self.scene, self.period, self.substeps = scene, period, math.ceil(period / physics_step - 1e-9)
        floor, table = arm.description.floor, scene.table
        if floor is not None and table:  # a table at the floor's level lies on it, and carries the arm
            floor = min(floor, table.origin[2, 3] - table.size[2] / 2)
        is_linkage = sum(joint.mimic is not None for joint in arm.bodies.joints) > 1
        is_delicate = is_linkage or any(min(thing.size) < SMALL for thing in scene.objects)
        flags = PATCHES if arm.grasps and is_delicate else 0
        super().__init__(arm, period / self.substeps, scene.obstacles, with_finger_ballast(arm), floor, flags)
        client, mending = self._client.id, -math.expm1(-self.physics_step / MENDING_TIME)
        pybullet.setPhysicsEngineParameter(
            numSolverIterations=SOLVER_ROUNDS + ROUNDS_PER_GEAR * max(1, len(self._gears)),
            solverResidualThreshold=(SETTLED * self.physics_step) ** 2,
            contactSlop=SLOP,
            contactERP=mending,
            physicsClientId=client,
        )
        for joint in arm.bodies.joints:
            if mimic := joint.mimic:
                pybullet.changeConstraint(
                    self._gears[joint.name],
                    erp=mending / 0.2,  # PyBullet multiplies it by 0.2
                    relativePositionTarget=mimic.offset,
                    physicsClientId=client,
                )
        self._table = self._load_table(client)
        # PyBullet multiplies the frictions of two bodies, so an object's own is the one that acts.
        for body, link in self._parts.values():
            pybullet.changeDynamics(body, link, lateralFriction=1.0, physicsClientId=client)
        self._objects = [FreeObject(thing, self._client) for thing in scene.objects]

        hand, gripper = arm.bodies.placements[arm.description.tip][0], arm.description.gripper
        self._tool = {self._link_index[hand]}
        for joint in arm.bodies.joints:
            if self._link_index[joint.parent] in self._tool:
                self._tool.add(self._link_index[joint.child])
        sides = gripper.sides if gripper and arm.grasps else ((), ())
        self._sides = [{self._link_index[body] for body in side} for side in sides]
        for link in self._sides[0] | self._sides[1]:
            radius = PAD_RADIUS * gripper.opening_m if gripper else 0.0
            pybullet.changeDynamics(self._body, link, spinningFriction=radius, physicsClientId=client)
        self._gains = [-math.expm1(-self.physics_step / SERVO_LAG)] * arm.joint_count
        self._masses = LinkMasses(self._body, self._movable, self._ballast, client)
        self._nominal = self._variant(arm, np.ones(len(self._movable)), 0.0, np.ones((len(self._objects), 3)))
        self._variants: dict[int, _Variant] = {}
        self._current: _Variant | None = None

    def step(
        self, q: Floats, qd: Floats, objects: Floats, command: Floats, servos: bool = True
    ) -> tuple[Floats, Floats, Floats, Floats, Contacts]:
        """Hold `command` for one period: joint targets for the servos, or else torques.

        q, qd and `command` are (arms, joints). `objects` (arms, objects, 13) holds positions, quaternions,
        velocities and spins. Returns the new q, qd and objects, the drives' torques, and the contacts.
        """
        self._check(q, qd, command, "command")
        if objects.shape != (shape := (len(q), len(self._objects), 13)):
            raise InputError(f"The objects' states must be {shape}, but are {objects.shape}.")
        client, arm = self._client.id, self.arm
        positions, speeds = (
            arm.movable_positions(q)[..., None].tolist(),
            (qd @ arm.coupling.T)[..., None].tolist(),
        )
        targets, states = command.clip(*arm.stops).tolist(), objects.tolist()
        joints, ends, contacts, torques = [], [], [], []
        for index in range(len(q)):
            variant = self._variants.get(index, self._nominal)
            self._become(client, variant)
            pybullet.resetJointStatesMultiDof(
                self._body, self._movable, positions[index], speeds[index], client
            )
            self._forget_contacts(client)
            for thing, state in zip(self._objects, states[index], strict=True):
                thing.place(state)
            if servos:
                self._aim_servos(client, targets[index], variant.servo_forces)
                contacts.append(self._advance(client, None, targets[index]))
            else:
                torques.append(command[index].clip(-variant.arm.effort, variant.arm.effort))
                contacts.append(
                    self._advance(client, self._drive(client, q[index], qd[index], torques[-1], variant.arm))
                )
            joints += [(s[0], s[1], s[3]) for s in pybullet.getJointStates(self._body, self._driven, client)]
            ends += [thing.state() for thing in self._objects]
        new_q, new_qd, torque = np.array(joints).T.reshape(3, *q.shape).copy()
        flags = Contacts(*(np.array(column, bool) for column in zip(*contacts, strict=True)))
        return new_q, new_qd, np.reshape(ends, shape), torque if servos else np.array(torques), flags

    def vary(self, index: int, perturbation: Perturbation, objects: Floats) -> Floats:
        """Make row `index` differ from the files, with factors (objects, 3) on size, mass and friction.

        Returns the factors on size (objects,) that are really used. The payload joins the hand's own mass.
        """
        factors = np.array(objects, float).reshape(len(self._objects), 3)
        factors[:, 0] = (np.rint(factors[:, 0] / SIZE_STEP).clip(1) * SIZE_STEP).round(6)
        arm = self.arm.perturbed(perturbation)
        self._variants[index] = self._variant(arm, perturbation.mass, perturbation.payload, factors)
        return factors[:, 0]

    def _variant(self, arm: Arm, masses: Floats, payload: float, objects: Floats) -> _Variant:
        links, hand = self._masses.scaled(masses), min(self._tool)
        links = [(link, mass + payload * (link == hand), inertia) for link, mass, inertia in links]
        forces, speeds = servo_limits(arm)
        return _Variant(arm, forces.tolist(), speeds.tolist(), links, objects.tolist())

    def _become(self, client: int, variant: _Variant) -> None:
        if variant is self._current:
            return
        self._current = variant
        self._masses.apply(variant.links, client)
        for joint, speed in zip(self._driven, variant.servo_speeds, strict=True):
            # Only this call takes a speed limit, which then stays. It takes 0 for none.
            pybullet.setJointMotorControl2(
                self._body,
                joint,
                pybullet.POSITION_CONTROL,
                maxVelocity=speed + 1e-12,
                physicsClientId=client,
            )
        bodies = [thing.body for thing in self._objects]
        for thing, factors in zip(self._objects, variant.objects, strict=True):
            thing.vary(factors)
        if bodies != [thing.body for thing in self._objects]:
            pybullet.stepSimulation(client)  # a body of another size was asleep, and wakes only in a step

    def _aim_servos(self, client: int, targets: list[float], forces: list[float]) -> None:
        pybullet.setJointMotorControlArray(
            self._body,
            self._driven,
            pybullet.POSITION_CONTROL,
            targetPositions=targets,
            forces=forces,
            positionGains=self._gains,
            physicsClientId=client,
        )

    def _drive(self, client: int, q: Floats, qd: Floats, torque: Floats, arm: Arm) -> list[float]:
        """Aim the motors, and return the torque to apply beside them."""
        applied, speeds, forces = drive_by_torque(arm, q, qd, torque)
        self._aim_motors(client, speeds.tolist(), forces.tolist())
        return list(applied + (self._ballast.gravity_torque(q) if self._ballast else 0.0))

    def _advance(
        self, client: int, torque: list[float] | None, targets: list[float] | None = None
    ) -> tuple[bool, list[bool], list[bool]]:
        """Step one arm through the period, and return its row of `Contacts`."""
        touched: set[tuple[int, int]] = set()
        bodies = [thing.body for thing in self._objects]
        crushing = CRUSHING * max((thing.mass for thing in self._objects), default=0) * self.arm.gravity
        for _ in range(self.substeps):
            if torque:
                self._apply(client, torque)
            pybullet.stepSimulation(client)
            # The arm is body A in all of these.
            points = pybullet.getContactPoints(self._body, -1, -2, -2, client)
            if points:
                touched |= {(p[BODY_B], p[LINK_A]) for p in points if p[FORCE] > 0 or p[DISTANCE] < 0}
                if targets and sum(p[FORCE] * p[NORMAL][2] for p in points if p[BODY_B] in bodies) > crushing:
                    self._stall(client, targets)
                    targets = None
        pressing = [{p[LINK_A] for p in points if p[BODY_B] == body and p[FORCE] > 0} for body in bodies]
        return (
            any(self._is_forbidden(body, link) for body, link in touched if body not in bodies),
            [any(other == body for other, _ in touched) for body in bodies],
            [all(links & side for side in self._sides) for links in pressing],
        )

    def _stall(self, client: int, targets: list[float]) -> None:
        """If the servos aim lower still, hold them just clear of where they are until the period ends."""
        q, qd = np.array([state[:2] for state in pybullet.getJointStates(self._body, self._driven, client)]).T
        now, aim = self.arm.forward_kinematics([q, targets])
        if aim[2] < now[2]:
            moving = self.arm.joint_count - self.arm.grasps
            stalled = (q - 2 * self.physics_step * qd).tolist()[:moving] + targets[moving:]
            self._aim_servos(client, stalled, (self._current or self._nominal).servo_forces)

    def _is_forbidden(self, body: int, link: int) -> bool:
        return body != self._table or link not in self._tool

    def _overlaps(self, client: int, positions: Any) -> list[Any]:
        """Objects don't count, nor does the tool on the table."""
        self._remembers_contacts, fixed = True, {body for body, _ in self._parts.values()}
        points = [p for p in super()._overlaps(client, positions) if {p[BODY_A], p[BODY_B]} <= fixed]
        return [
            p
            for p in points
            if (
                self._is_forbidden(p[BODY_B], p[LINK_A])
                if p[BODY_A] == self._body
                else self._is_forbidden(p[BODY_A], p[LINK_B])
            )
        ]

    def _load_table(self, client: int) -> int | None:
        if self.scene.table is None:
            return None
        table = self._client.load([Link("table", collisions=[self.scene.table])], [], PATCHES)
        self._parts["the table"] = (table, -1)
        for pair in self.arm.description.ignored_pairs:
            for name in set(pair) - {FLOOR} if FLOOR in pair else ():
                pybullet.setCollisionFilterPair(self._body, table, self._link_index[name], -1, 0, client)
        return table
