"""A table, and a square on it in which a given arm can push and pick."""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import product

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.common.settings import Settings
from reacharm.robot.arm import Arm
from reacharm.robot.description import Shape
from reacharm.robot.loading.geometry import outline
from reacharm.robot.scene import Scene, usual_object_size
from reacharm.robot.simulator.contact import ContactSimulator
from reacharm.robot.tool import ToolKinematics

__all__ = ["Tabletop", "fit_tabletop", "usual_object_size"]

SIDE = 0.3  # in reaches, at least
MARGIN = 1.5  # in sizes of the object: room to get behind one at the region's edge
HEIGHTS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, -0.2, -0.4, -0.6, -0.8)  # in reaches above the base, the best first
DISTANCES = np.arange(0.3, 0.9, 0.025)  # in reaches, from the first joint to the region's centre
FRONTS = np.array([(1.0, 0.0), (0.0, -1.0), (0.0, 1.0), (-1.0, 0.0)])
TURNS = (math.pi / 2, math.pi / 4, 0.0)  # radians to either side, the best first
UPRIGHT, STEEPEST = np.radians(3), np.radians(50)  # the tool's tilt from the vertical
FASTEST = 0.53  # reaches a second


class Tabletop(Settings):
    """In metres, in the arm's frame."""

    height: float
    center: tuple[float, float]
    side: PositiveFloat
    """With `center`, the square in which objects start."""
    edges: tuple[tuple[float, float], tuple[float, float]]
    """The table's least and greatest x and y."""
    home: tuple[float, ...]
    """A configuration with the gripper open, pointing down from above the centre."""
    speed: PositiveFloat
    """Metres a second at which the joints can move the tip, nearly anywhere and in any direction."""
    turn: NonNegativeFloat
    """Radians by which the tool can turn to either side about the vertical, all over the region."""

    @property
    def turns(self) -> bool:
        return self.turn > 0

    def usual_speed(self, object_size: float) -> float:
        """Metres a second to work at: the region's side or five objects, if the joints allow that."""
        return min(self.speed, max(self.side, 5 * object_size))

    @property
    def table(self) -> Shape:
        low, high = np.array(self.edges)
        thickness = self.side / 4
        table = Shape("box", (*(high - low).tolist(), thickness))
        table.origin[:3, 3] = *(low + high) / 2, self.height - thickness / 2
        return table

    @property
    def region(self) -> Floats:
        """The square's corners (4, 3), in order."""
        corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
        return np.asarray((*self.center, self.height) + self.side / 2 * corners)


def fit_tabletop(arm: Arm, object_size: float) -> Tabletop:
    """The first table on which the arm can work, and there the region with the most room and least tilt."""
    survey = _Survey(arm, object_size)
    for height in HEIGHTS if arm.description.floor is None else [h for h in HEIGHTS if h >= 0]:
        if tabletop := survey.best_at((arm.description.floor or 0.0) + round(height * arm.reach, 2)):
            return tabletop
    raise InputError(
        f"{arm.description.name} cannot bring its tool down all over a {survey.side:g} m square on any "
        f"table, with objects of {object_size:g} m. Check its tip and ranges with reacharm inspect."
    )


class _Survey:
    def __init__(self, arm: Arm, size: float) -> None:
        self.arm, self.size, self.tool = arm, size, ToolKinematics(arm)
        self.side = math.ceil(100 * SIDE * arm.reach) / 100
        self.origin = arm.bodies.joints[0].origin[:2, 3]
        self.middle = (arm.lower + arm.upper) / 2
        self.starts = np.vstack([self.middle, (self.middle + arm.random_poses(24)) / 2])
        self.starts = np.vstack([self.starts, arm.random_poses(16, seed=1)])
        if arm.grasps and arm.description.gripper:
            self.starts[:, -1] = arm.description.gripper.open
        # Where the tip must get, from the region's centre on the table.
        grid = np.array(list(product((-1, 0, 1), repeat=2)))
        wide, top = self.side / 2 + MARGIN * size, size / 2 + self.side / 2 if arm.grasps else 2 * size
        layers = [(wide, size / 2), (wide, 1.5 * size), (self.side / 2, size / 2), (self.side / 2, top)]
        self.points = np.array([(*half * xy, z) for half, z in layers for xy in grid])
        self.above = max(2.5 * size, self.side / 3) if arm.grasps else 2 * size

    def best_at(self, height: float) -> Tabletop | None:
        # The front is the side that the joints face from the middle of their ranges. A near tie goes to +x.
        homes = [next(self._homes(front, 0.55, height, True), None) for front in FRONTS]
        strains = [np.inf if q is None else self._strain(q)[0] + 0.1 * i for i, q in enumerate(homes)]
        for front in FRONTS[np.argsort(strains, kind="stable")[:2]]:
            edges = self._edges(front, height)
            blank = Tabletop(
                height=height, center=(0, 0), side=self.side, edges=edges, home=(), speed=1, turn=0
            )
            with closing(ContactSimulator(self.arm, Scene(table=blank.table), 1.0)) as simulator:
                for turn in TURNS:
                    fits = [fit for d in DISTANCES if (fit := self._fit(simulator, blank, front, d, turn))]
                    if fits:
                        least = min(tilt for tilt, _ in fits)
                        upright = [tabletop for tilt, tabletop in fits if tilt <= least + UPRIGHT]
                        return upright[len(upright) // 2]
        return None

    def _fit(
        self, simulator: ContactSimulator, blank: Tabletop, front: Floats, distance: float, turn: float
    ) -> tuple[float, Tabletop] | None:
        """If the arm can work with the region there, the tool's greatest tilt and the tabletop."""
        arm, tool, center = self.arm, self.tool, self._center(front, distance)
        homes = self._homes(front, distance, blank.height, turn > 0)
        if (home := next((q for q in homes if not simulator.collides(q[None])), None)) is None:
            return None
        points = np.tile(np.add(self.points, (*center, blank.height)), (3 if turn else 1, 1))
        headings = tool.heading(home[None]) + np.repeat([0, -turn, turn], len(self.points)) if turn else None
        q = tool.solve(np.tile(home, (len(points), 1)), home, points, headings, rounds=60)
        tilt = float(self._tilts(q).max())
        if (
            abs(arm.forward_kinematics(q) - points).max() > 0.05 * self.size
            or tilt > STEEPEST
            or (headings is not None and np.cos(tool.heading(q) - headings).min() < np.cos(0.15))
            or simulator.collides(q)
        ):
            return None
        found = {"center": center, "home": tuple(home.tolist()), "turn": turn, "speed": self._speed(q)}
        return tilt, blank.model_copy(update=found)

    def _homes(self, front: Floats, distance: float, height: float, turns: bool) -> Iterator[Floats]:
        """Configurations above the region's centre, the most upright and least strained first."""
        point = np.array([*self._center(front, distance), height + self.above])
        q = self.tool.solve(self.starts, self.middle, point, None, rounds=60)
        if turns:
            q = np.vstack(
                [self.tool.solve(q, self.middle, point, np.array(h), rounds=60) for h in (0, np.pi)]
            )
        q = np.where(self.arm.continuous, self.arm.difference(q, np.zeros_like(q)), q)
        q = q[abs(self.arm.forward_kinematics(q) - point).max(axis=1) < 0.05 * self.size]
        # An elbow that points down would be in the table's way.
        heights = self.arm.body_poses(q)[:, :, 2, 3].mean(axis=1) / self.arm.reach if len(q) else 0.0
        yield from q[np.argsort(10 * self._tilts(q) + self._strain(q) - 5 * heights, kind="stable")]

    def _strain(self, q: Floats) -> Floats:
        """How far the joints are from the middle of their ranges. One that turns endlessly counts little."""
        shares = np.atleast_2d(q - self.middle) / np.minimum((self.arm.upper - self.arm.lower) / 2, np.pi)
        return np.asarray((shares[:, : self.arm.joint_count - self.arm.grasps] ** 2).sum(axis=1))

    def _tilts(self, q: Floats) -> Floats:
        return np.asarray(np.arccos((-self.tool.axes(q)[:, 2, 2]).clip(-1, 1)))

    def _center(self, front: Floats, distance: float) -> tuple[float, float]:
        x, y = (self.origin + distance * self.arm.reach * front).round(3).tolist()
        return x + 0.0, y + 0.0

    def _edges(self, front: Floats, height: float) -> tuple[tuple[float, float], tuple[float, float]]:
        """A table at the base's level carries the arm, and a higher one begins clear of what it passes."""
        arm, near = self.arm, -0.25 * self.arm.reach
        if height > (arm.description.floor or 0.0):
            base, first = list(arm.bodies.links.values())[:2]
            pose = arm.bodies.joints[0].origin
            corners = np.vstack(
                [outline(base.collisions), outline(first.collisions) @ pose[:3, :3].T + pose[:3, 3]]
            )
            near = (
                float(np.linalg.norm(corners[:, :2] - self.origin, axis=1).max(initial=0)) + 0.03 * arm.reach
            )
        across = 0.7 * arm.reach * front[::-1]
        ends = (self.origin + np.array([near * front - across, 1.8 * arm.reach * front + across])).round(3)
        return tuple(ends.min(axis=0).tolist()), tuple(ends.max(axis=0).tolist())

    def _speed(self, q: Floats) -> float:
        """What the joints' speed limits allow in the typical one of these configurations and directions."""
        arm, step = self.arm, 0.01 * self.arm.reach
        moves = np.resize(step * np.eye(3), (len(q), 3))
        rows = [
            self.tool.solve(start[None], start, point, None, rounds=10)[0]
            for start, point in zip(q, arm.forward_kinematics(q) + moves, strict=True)
        ]
        seconds = (abs(rows - q) / arm.speed).max(axis=1)
        return float(f"{min(step / np.median(seconds), FASTEST * arm.reach):.2g}")
