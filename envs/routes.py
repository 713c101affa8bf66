"""Ways round obstacles: straight lines in joint space, with up to two corners.

Each detour pulls some joints towards a stored pose while the others move on, like lifting an arm over
something. They are tried from the quickest to the slowest, first with a wide berth and then with less.
"""

import warnings
from functools import lru_cache
from itertools import islice, pairwise

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.envs.joint_goals import JointGoals
from reacharm.robot.simulator import Simulator

VIAS = 2
_DETOURS = 300
_GOALS = 4
_BERTHS = (0.06, 0.025, 0.0)  # of the reach
_WIDENING = 0.08  # of the reach for each radian: how the berth grows from an end that lies within it
_CORNER_SECONDS = 0.15
_LONGEST_TURN = 0.9 * np.pi  # between corners, as a continuous joint is steered the short way round
_REMEMBERED = 2048


class Routes:
    def __init__(self, simulator: Simulator, joint_goals: JointGoals, speed: Floats) -> None:
        self._simulator, self._joint_goals, self._speed = simulator, joint_goals, speed
        arm, random = simulator.arm, np.random.default_rng(0)
        self._reach, shape = arm.reach, (_DETOURS, 1, arm.joint_count)
        lower, upper = arm.inner_range(0.9)
        self._towards = random.uniform(lower, upper, shape)
        self._pull = random.uniform(0.2, 1.3, shape).clip(max=1) * (random.random(shape) < 0.7)
        # How far along the straight line each corner starts out. The first detour is that line itself.
        self._along = np.where(random.random((_DETOURS, 1, 1)) < 0.5, [[0.5], [0.5]], [[0.0], [1.0]])
        self._pull[0], self._along[0] = 0.0, 1.0
        # Validation plays the same episodes again and again.
        self._search = lru_cache(_REMEMBERED)(self._search_anew)

    def find(self, q: Floats, target: Floats, known_reachable: bool) -> Floats:
        """The corners (VIAS + 1, joints) from q (joints,), ending at a pose that reaches the target."""
        return self._search(tuple(q), tuple(target), known_reachable)

    def _search_anew(
        self, start: tuple[float, ...], target: tuple[float, ...], known_reachable: bool
    ) -> Floats:
        q = np.array(start)
        goals = self._distinct_goals(q, np.array(target), known_reachable)
        routes = np.concatenate([self._detours(q, goal) for goal in goals])
        order = self._quickest_first(routes)
        at_start, *at_goals = (
            self._simulator.clearance(end, _BERTHS[0] * self._reach) for end in (q, *goals)
        )
        gaps = np.column_stack(np.broadcast_arrays(at_start, np.repeat(at_goals, _DETOURS)))
        # Most routes are blocked at a corner or in the middle of a leg, which is quick to find out.
        probes = np.concatenate([(routes[:, 1:] + routes[:, :-1]) / 2, routes[:, 1:-1]], axis=1)
        berth_at_probes = self._berth_at(probes, routes, gaps)
        for berth in self._reach * np.array(_BERTHS):
            # A goal that almost touches will do only if there is no better one.
            for index in order[gaps[order, 1] >= min(berth / 3, max(at_goals))]:
                if self._keeps_clear(probes[index], berth_at_probes[index], berth):
                    route = routes[index]
                    poses = np.concatenate([self._joint_goals.poses_between(*leg) for leg in pairwise(route)])
                    if self._keeps_clear(poses, self._berth_at(poses, route, gaps[index]), berth):
                        return np.array(route[1:])
        if not known_reachable:  # a user's own target, perhaps for a real arm; ours only costs an episode
            where = ", ".join(f"{value:g}" for value in target)
            warnings.warn(f"Found no clear route to ({where}), so the arm may hit something.", stacklevel=1)
        return np.array(routes[0, 1:])

    def _quickest_first(self, routes: Floats) -> Array:
        """The indices of the routes that the arm would keep to."""
        moves = abs(np.diff(routes, axis=1))
        legs = (moves / self._speed).max(axis=2)
        order = np.argsort((legs + _CORNER_SECONDS * (legs > 1e-9)).sum(axis=1), kind="stable")
        turns = (moves * self._simulator.arm.continuous).max(axis=(1, 2))
        return np.asarray(order[turns[order] <= _LONGEST_TURN])

    def _distinct_goals(self, q: Floats, target: Floats, known_reachable: bool) -> list[Floats]:
        goals: list[Floats] = []
        for goal in islice(self._joint_goals.candidates(q, target, known_reachable), 4 * _GOALS):
            if all(self._joint_goals.sweep(goal - other) > 0.1 for other in goals):
                goals.append(goal)
        return goals[:_GOALS]

    def _detours(self, q: Floats, goal: Floats) -> Floats:
        """Routes (detours, VIAS + 2, joints), with both of their ends."""
        on_line = q + self._along * (goal - q)
        corners = on_line + self._pull * self._simulator.arm.difference(self._towards, on_line)
        start, end = (np.broadcast_to(pose, self._pull.shape) for pose in (q, goal))
        return np.concatenate([start, corners, end], axis=1)

    def _berth_at(self, poses: Floats, route: Floats, gaps: Floats) -> Floats:
        """The most to ask at `poses` (..., n, joints), if the route's ends have `gaps` (..., 2)."""
        from_ends = self._joint_goals.sweep(poses[..., None, :] - route[..., None, [0, -1], :])
        return np.asarray((0.8 * gaps[..., None, :] + _WIDENING * self._reach * from_ends).min(axis=-1))

    def _keeps_clear(self, poses: Floats, most: Floats, berth: float) -> bool:
        for pose, needed in zip(poses, np.minimum(most, berth).tolist(), strict=True):
            if needed > 0 and self._simulator.clearance(pose, needed) < needed:
                return False
        return not self._simulator.collides(poses)
