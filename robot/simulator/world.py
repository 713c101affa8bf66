"""PyBullet as a pure function: joint state and torque in, the next state and contacts out.

One world serves any number of arms in turn and remembers nothing between them. That is as fast as a
world for each arm, saves 29 MB an arm, and makes q and qd the whole state.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.robot.arm import Arm
from reacharm.robot.description import Shape
from reacharm.robot.simulator.arm_model import DISTANCE, FORCE, ArmModel
from reacharm.robot.simulator.bullet import pybullet
from reacharm.robot.simulator.gears import find_ballast

# The look-ahead misses a speed limit by a few percent. Past this ratio, a step is redone with brakes.
_FLUNG = 1.1


class Simulator(ArmModel):
    def __init__(
        self, arm: Arm, period: float = 0.02, substeps: int = 4, obstacles: Sequence[Shape] = ()
    ) -> None:
        """`period` is the seconds that one `step` lasts, split into `substeps` physics steps.

        `obstacles` are boxes and spheres in the base's frame.
        """
        super().__init__(arm, period / substeps, obstacles, find_ballast(arm), arm.description.floor)
        self.period, self.substeps = period, substeps
        self._flung_speed = _FLUNG * arm.speed
        self._has_friction = arm.friction.any()
        self._has_mimics = not np.array_equal(arm.coupling, np.eye(arm.joint_count))
        self._zeros = [0.0] * arm.joint_count

    def step(
        self, q: Floats, qd: Floats, torque: Floats, resistance: Floats | None = None
    ) -> tuple[Floats, Floats, Flags]:
        """Hold `torque` for one period, from q and qd, all (arms, joints).

        A servo's torque also falls by `resistance` times the speed at the period's end.
        Returns the new q and qd, and whether each arm touched anything at any physics step (arms,).
        """
        self._check(q, qd, torque, "torque")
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
        contacts: tuple[Any, ...] = ()
        pybullet.resetJointStatesMultiDof(self._body, self._movable, positions, speeds, client)
        if self._remembers_contacts:
            self._forget_contacts(client)
        for _ in range(physics_steps):
            self._apply(client, forces)
            pybullet.stepSimulation(client)
            contacts += pybullet.getContactPoints(-1, -1, -2, -2, client)
        self._remembers_contacts = bool(contacts)
        return bool(contacts) and any(point[DISTANCE] < 0 or point[FORCE] > 0 for point in contacts)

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
