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

type Masses = list[tuple[int, float, list[float]]]
"""Links by PyBullet's index, each with its mass and its principal inertias."""


class LinkMasses:
    """Changing what the moving links of a loaded arm weigh."""

    def __init__(self, body: int, links: list[int], ballast: Arm | None, client: int) -> None:
        self._body, self._links = body, links
        # PyBullet keeps each inertia along its own principal axes.
        infos = [pybullet.getDynamicsInfo(body, link, client) for link in links]
        self._loaded = np.array([(info[0], *info[2]) for info in infos])
        # The ballast of geared bodies is no part of the arm, and does not vary.
        self._ballast = np.zeros_like(self._loaded)
        if ballast:
            table = ballast.body_table[1:]
            self._ballast[:, 0], self._ballast[:, 1:] = table["mass"], table["inertia"][:, :1, 0]

    def scaled(self, factors: Floats) -> Masses:
        rows = (factors[:, None] * (self._loaded - self._ballast) + self._ballast).tolist()
        return [(link, row[0], row[1:]) for link, row in zip(self._links, rows, strict=True)]

    def apply(self, masses: Masses, client: int) -> None:
        for link, mass, inertia in masses:
            pybullet.changeDynamics(
                self._body, link, mass, localInertiaDiagonal=inertia, physicsClientId=client
            )


class RandomizedSimulator(Simulator):
    """Row i of every array is an arm with the perturbation that `vary` last gave index i."""

    def __init__(self, arm: Arm, period: float, substeps: int = 4, obstacles: Sequence[Shape] = ()) -> None:
        super().__init__(arm, period, substeps, obstacles)
        self._nominal, self._has_friction = arm, True
        self._variants: dict[int, tuple[Arm, Masses]] = {}
        self._masses = LinkMasses(self._body, self._movable, self._ballast, self._client.id)

    def vary(self, index: int, perturbation: Perturbation) -> None:
        payload = self._link_index[_PAYLOAD], max(perturbation.payload, _NEXT_TO_NOTHING), [0.0] * 3
        links = [*self._masses.scaled(perturbation.mass), payload]
        self._variants[index] = self._nominal.perturbed(perturbation), links

    def step(
        self, q: Floats, qd: Floats, torque: Floats, resistance: Floats | None = None
    ) -> tuple[Floats, Floats, Flags]:
        resistance = np.zeros_like(q) if resistance is None else resistance
        client, results = self._client.id, []
        for index in range(len(q)):
            self.arm, links = self._variants[index]
            self._masses.apply(links, client)
            row = slice(index, index + 1)
            results.append(super().step(q[row], qd[row], torque[row], resistance[row]))
        new_q, new_qd, touched = map(np.concatenate, zip(*results, strict=True))
        return new_q, new_qd, touched

    def _parts_to_load(self) -> tuple[list[Link], list[Joint]]:
        """PyBullet cannot move a link's centre of mass, so the payload is a link of its own."""
        links, joints = super()._parts_to_load()
        body, pose = self.arm.bodies.placements[self.arm.description.tip]
        return [*links, Link(_PAYLOAD, 1.0)], [*joints, Joint(_PAYLOAD, "fixed", body, _PAYLOAD, pose)]
