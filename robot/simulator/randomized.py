"""Arms that differ from their file, each in its own way, simulated in one world."""

from collections.abc import Sequence

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.robot.arm import Arm, Perturbation
from reacharm.robot.description import Joint, Link, Shape
from reacharm.robot.simulator.bullet import pybullet
from reacharm.robot.simulator.world import Simulator

_PAYLOAD = "reacharm payload"
_NEXT_TO_NOTHING = 1e-9  # to PyBullet, a mass of 0 means immovable


class RandomizedSimulator(Simulator):
    """Row i of every array is an arm with the perturbation that `vary` last gave index i."""

    def __init__(self, arm: Arm, period: float, obstacles: Sequence[Shape] = ()) -> None:
        super().__init__(arm, period, obstacles=obstacles)
        self._nominal, self._has_friction = arm, True
        self._variants: dict[int, tuple[Arm, list[tuple[int, float, list[float]]]]] = {}
        # PyBullet keeps each inertia along its own principal axes.
        infos = [pybullet.getDynamicsInfo(self._body, link, self._client.id) for link in self._movable]
        self._masses, self._inertias = (np.array([info[field] for info in infos]) for field in (0, 2))
        # The ballast of geared bodies is no part of the arm, and does not vary.
        ballast = self._ballast.body_table[1:] if self._ballast else np.zeros_like(arm.body_table[1:])
        self._ballast_masses, self._ballast_inertias = ballast["mass"], ballast["inertia"][:, :1, 0]

    def vary(self, index: int, perturbation: Perturbation) -> None:
        factors = perturbation.mass[:, None]
        varied_masses = perturbation.mass * (self._masses - self._ballast_masses) + self._ballast_masses
        varied_inertias = factors * (self._inertias - self._ballast_inertias) + self._ballast_inertias
        masses = [*varied_masses.tolist(), max(perturbation.payload, _NEXT_TO_NOTHING)]
        inertias = [*varied_inertias.tolist(), [0.0] * 3]
        links = [*self._movable, self._link_index[_PAYLOAD]]
        self._variants[index] = (
            self._nominal.perturbed(perturbation),
            [*zip(links, masses, inertias, strict=True)],
        )

    def step(
        self, q: Floats, qd: Floats, torque: Floats, resistance: Floats | None = None
    ) -> tuple[Floats, Floats, Flags]:
        resistance = np.zeros_like(q) if resistance is None else resistance
        client, results = self._client.id, []
        for index in range(len(q)):
            self.arm, links = self._variants[index]
            for link, mass, inertia in links:
                pybullet.changeDynamics(
                    self._body, link, mass, localInertiaDiagonal=inertia, physicsClientId=client
                )
            row = slice(index, index + 1)
            results.append(super().step(q[row], qd[row], torque[row], resistance[row]))
        new_q, new_qd, touched = map(np.concatenate, zip(*results, strict=True))
        return new_q, new_qd, touched

    def _parts_to_load(self) -> tuple[list[Link], list[Joint]]:
        """PyBullet cannot move a link's centre of mass, so the payload is a link of its own."""
        links, joints = super()._parts_to_load()
        body, pose = self.arm.bodies.placements[self.arm.description.tip]
        return [*links, Link(_PAYLOAD, 1.0)], [*joints, Joint(_PAYLOAD, "fixed", body, _PAYLOAD, pose)]
