"""The scene's objects in PyBullet. A state is 13 numbers: position, quaternion, velocity and spin."""

from dataclasses import replace
from typing import Any

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.description import Link
from reacharm.robot.scene import RigidObject
from reacharm.robot.simulator.arm_model import MOVING
from reacharm.robot.simulator.bullet import Client, pybullet

SIZE_STEP = 0.05
"""PyBullet cannot rescale a body, so it gets one for each size in use, and those come in steps of this."""
PATCHES = pybullet.URDF_INITIALIZE_SAT_FEATURES
"""Between two bodies that were loaded with this flag, PyBullet finds a whole patch of contact at once."""


class FreeObject:
    def __init__(self, thing: RigidObject, client: Client) -> None:
        from reacharm.robot.loading.geometry import solid  # loading needs the simulator

        self._thing, self._client = thing, client
        _, self._center, self._unit_inertia = solid(list(thing.shapes))
        self._bodies: dict[float, tuple[int, Floats, Any]] = {}
        self._factors = [1.0, 1.0, 1.0]
        self.body, _, self._frame = self._sized(1.0)
        self._change(self._factors)

    @property
    def mass(self) -> float:
        return self._factors[1] * self._thing.mass

    def vary(self, factors: list[float]) -> None:
        """Factors on the size, the mass and the friction."""
        if factors != self._factors:
            self._change(factors)

    def place(self, state: list[float]) -> None:
        """Also forget its contacts."""
        client, position, turn, velocity = self._client.id, state[:3], state[3:7], state[7:10]
        if self._frame:
            position, turn = pybullet.multiplyTransforms(position, turn, *self._frame)
            velocity = (velocity + np.cross(state[10:], np.subtract(position, state[:3]))).tolist()
        pybullet.resetBasePositionAndOrientation(self.body, position, turn, client)
        pybullet.resetBaseVelocity(self.body, velocity, state[10:], client)
        pybullet.setCollisionFilterGroupMask(self.body, -1, *MOVING, client)

    def state(self) -> list[float]:
        position, turn = pybullet.getBasePositionAndOrientation(self.body, self._client.id)
        velocity, spin = pybullet.getBaseVelocity(self.body, self._client.id)
        if self._frame:
            center = position
            position, turn = pybullet.multiplyTransforms(
                position, turn, *pybullet.invertTransform(*self._frame)
            )
            velocity = velocity + np.cross(spin, np.subtract(position, center))
        return [*position, *turn, *velocity, *spin]

    def _change(self, factors: list[float]) -> None:
        client, (size, mass, friction) = self._client.id, factors
        if size != self._factors[0]:
            self._park(self.body)
        self._factors, (self.body, inertia, self._frame) = factors, self._sized(size)
        pybullet.changeDynamics(
            self.body,
            -1,
            self.mass,
            lateralFriction=friction * self._thing.friction,
            localInertiaDiagonal=(mass * inertia).tolist(),
            linearDamping=0,
            angularDamping=0,
            activationState=pybullet.ACTIVATION_STATE_WAKE_UP | pybullet.ACTIVATION_STATE_DISABLE_SLEEPING,
            frictionAnchor=1,  # friction mends what slipped only because the solver stopped early
            physicsClientId=client,
        )

    def _park(self, body: int) -> None:
        pybullet.setCollisionFilterGroupMask(body, -1, 0, 0, self._client.id)
        pybullet.changeDynamics(
            body,
            -1,
            activationState=pybullet.ACTIVATION_STATE_ENABLE_SLEEPING | pybullet.ACTIVATION_STATE_SLEEP,
            physicsClientId=self._client.id,
        )

    def _sized(self, size: float) -> tuple[int, Floats, Any]:
        """A body, its principal inertias, and their frame if that is not the object's own."""
        if size not in self._bodies:
            shapes = [
                replace(s, size=tuple(size * side for side in s.size), origin=s.origin.copy())
                for s in self._thing.shapes
            ]
            for shape in shapes:
                shape.origin[:3, 3] *= size
            mass = self._thing.mass
            link = Link("object", mass, size * self._center, mass * size**2 * self._unit_inertia, shapes)
            body = self._client.load([link], [], pybullet.URDF_USE_INERTIA_FROM_FILE | PATCHES, fixed=False)
            inertia, *frame = pybullet.getDynamicsInfo(body, -1, self._client.id)[2:5]
            is_own = np.allclose([*frame[0], *frame[1]], [0] * 6 + [1], rtol=0, atol=1e-12)
            self._bodies[size] = body, np.array(inertia), None if is_own else frame
        return self._bodies[size]
