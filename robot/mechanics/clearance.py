"""How far an arm is from touching anything, in a configuration or all along a straight line.

It needs no physics engine, and is quick enough to plan with inside a control loop.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.robot.arm import Arm
from reacharm.robot.description import Shape
from reacharm.robot.mechanics.convex import CONVEX, distance
from reacharm.robot.mechanics.kinematics import place_bodies
from reacharm.robot.mechanics.vectors import compiled

MESH_SKIN = 0.001
"""Metres that PyBullet adds around a mesh."""


class Clearance:
    """Its arrays have an entry for each pair of shapes that may touch, as in the simulator."""

    def __init__(self, arm: Arm, obstacles: Sequence[Shape] = ()) -> None:
        bodies = arm.bodies.links.items()
        parts = [(name, i, shape) for i, (name, body) in enumerate(bodies) for shape in body.collisions]
        parts += [(f"obstacle {number}", 0, shape) for number, shape in enumerate(obstacles, 1)]
        if arm.description.floor is not None:
            parts.append(("floor", 0, _floor(arm, arm.description.floor)))
        shapes, points = _convex_table([(body, shape) for _, body, shape in parts])

        names, owners = [name for name, _, _ in parts], shapes["body"]
        skipped = {frozenset(pair) for pair in arm.description.ignored_pairs}
        skipped |= {frozenset((joint.parent, joint.child)) for joint in arm.bodies.joints}
        pairs = [
            (a, b)
            for a, b in combinations(range(len(parts)), 2)
            if owners[a] != owners[b] and {names[a], names[b]} not in skipped
        ]
        self.names = [(names[a], names[b]) for a, b in pairs]
        indices = np.array(pairs, np.int64).reshape(-1, 2)
        self._model = arm.body_table, shapes, points, indices
        # A joint that carries both shapes cannot change their distance.
        of_a, of_b = _levers(arm, shapes)[indices.T]
        self._levers = np.where(of_a * of_b > 0, 0.0, of_a + of_b) @ abs(arm.coupling)

    def gaps(self, q: Floats, enough: float) -> Floats:
        """Each pair's distance (pairs,) in metres, up to `enough`. Negative if the two overlap."""
        return _gaps(*self._model, np.ascontiguousarray(q), enough)

    def is_clear(
        self, start: Floats, end: Floats, margins: Floats, spots: Floats, gaps: Floats, ramp: Floats
    ) -> bool:
        """Whether each pair keeps its margin (pairs,) along the line, or most of it between two checks.

        Near the tight `spots` (n, joints), it need keep only their `gaps` (n, pairs). That grows by one
        margin as any joint moves its `ramp` (joints,) from there.
        """
        line, travels = np.array([start, end]), self._levers @ abs(end - start) + 1e-12
        return _is_clear(*self._model, travels, line, margins, spots, gaps, ramp)


@compiled
def _gaps(bodies: Array, shapes: Array, points: Floats, pairs: Array, q: Floats, enough: float) -> Floats:
    rotations, origins = np.empty((len(bodies), 3, 3)), np.empty((len(bodies), 3))
    place_bodies(bodies, q, rotations, origins)
    gaps = np.empty(len(pairs))
    for pair in range(len(pairs)):
        a, b = shapes[pairs[pair, 0]], shapes[pairs[pair, 1]]
        gaps[pair] = min(distance(a, b, points, rotations, origins, enough), enough)
    return gaps


@compiled
def _is_clear(
    bodies: Array,
    shapes: Array,
    points: Floats,
    pairs: Array,
    travels: Floats,
    line: Floats,
    margins: Floats,
    spots: Floats,
    gaps: Floats,
    ramp: Floats,
) -> bool:
    """Conservative advancement: a pair is checked again only once it could have used up its room."""
    rotations, origins = np.empty((len(bodies), 3, 3)), np.empty((len(bodies), 3))
    q, due, along = np.empty(line.shape[1]), np.zeros(len(pairs)), 0.0
    while along <= 1:
        for joint in range(len(q)):
            q[joint] = line[0, joint] + along * (line[1, joint] - line[0, joint])
        place_bodies(bodies, q, rotations, origins)
        soonest, away = np.inf, np.zeros(len(spots))
        for (spot, joint), position in np.ndenumerate(spots):
            away[spot] = max(away[spot], abs(q[joint] - position) / ramp[joint])
        for pair in range(len(pairs)):
            if due[pair] <= along + 0.02:  # a little early, so that pairs share the work above
                needed = margins[pair]
                for spot in range(len(spots)):
                    needed = min(needed, gaps[spot, pair] + margins[pair] * away[spot])
                a, b = shapes[pairs[pair, 0]], shapes[pairs[pair, 1]]
                gap = distance(a, b, points, rotations, origins, 3 * margins[pair])
                if gap < needed:
                    return False
                room = max(gap - 0.8 * needed, 2e-4)
                due[pair] = along + room / travels[pair]
            soonest = min(soonest, due[pair])
        along = soonest if along == 1 else min(soonest, 1.0)
    return True


def _floor(arm: Arm, height: float) -> Shape:
    side = 4 * (1 + float(abs(arm.workspace).max()))
    floor = Shape("box", (side,) * 3)
    floor.origin[2, 3] = height - side / 2
    return floor


def _convex_table(parts: Sequence[tuple[int, Shape]]) -> tuple[Array, Floats]:
    """A row of `CONVEX` for each body's shape, and all their points (n, 3)."""
    table, points = np.zeros(len(parts), CONVEX), np.empty((0, 3))
    for row, (body, shape) in enumerate(parts):
        own, disc, ball = np.zeros((1, 3)), 0.0, 0.0
        if shape.mesh is not None:  # a prepared OBJ, of vertices and faces alone
            own, ball = np.loadtxt(shape.mesh, comments="f", usecols=(1, 2, 3)) * shape.size, MESH_SKIN
        elif shape.kind == "box":
            own = np.array(list(product((-0.5, 0.5), repeat=3))) * shape.size
        elif shape.kind == "cylinder":
            own, disc = np.outer((-0.5, 0.5), (0, 0, shape.size[1])), shape.size[0]
        else:
            ball = shape.size[0]
        own = own @ shape.origin[:3, :3].T + shape.origin[:3, 3]
        center, rows = own.mean(axis=0), (len(points), len(points) + len(own))
        radius = np.hypot(np.linalg.norm(own - center, axis=1).max(), disc) + ball
        table[row] = body, rows, disc * shape.origin[:3, 2], ball, center, radius
        points = np.vstack([points, own])
    return table, points


def _levers(arm: Arm, shapes: Array) -> Floats:
    """The most that any point of each shape moves for a unit of each movable joint, (shapes, movable)."""
    levers = np.zeros((len(shapes), len(arm.bodies.joints)))
    for row, shape in enumerate(shapes):
        body, extent = shape["body"], np.linalg.norm(shape["center"]) + shape["radius"]
        while body:
            joint = arm.bodies.joints[body - 1]
            slides = joint.kind == "prismatic"
            levers[row, body - 1] = 1.0 if slides else extent
            extent += np.linalg.norm(joint.origin[:3, 3]) + (max(-joint.lower, joint.upper) if slides else 0)
            body = arm.body_table["parent"][body]
    return levers
