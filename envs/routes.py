"""Ways round obstacles: straight lines in joint space, with up to two corners.

Each detour pulls some joints towards a stored pose while the others move on, like lifting an arm over
something. They are tried from the quickest to the slowest, first with a wide berth and then with less.
"""

from itertools import islice, pairwise

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.envs.joint_goals import JointGoals
from reacharm.robot.simulator import Simulator

VIAS = 2
_DETOURS = 300
_GOALS = 4
_BERTHS = (0.06, 0.025, 0.0)  # of the reach
_WIDENING = 0.08  # of the reach for each radian: how the berth grows from an end that lies within it
_CORNER_SECONDS = 0.15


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

    def find(self, q: Floats, target: Floats, known_reachable: bool) -> Floats:
        """The corners (VIAS + 1, joints) from q (joints,), ending at a pose that reaches the target."""
        goals = self._distinct_goals(q, target, known_reachable)
        routes = np.concatenate([self._detours(q, goal) for goal in goals])
        legs = abs(np.diff(routes, axis=1) / self._speed).max(axis=2)
        order = np.argsort((legs + _CORNER_SECONDS * (legs > 1e-9)).sum(axis=1), kind="stable")
        widest = _BERTHS[0] * self._reach
        at_start, *at_goals = (self._simulator.clearance(end, widest) for end in (q, *goals))
        for berth in _BERTHS:
            berth *= self._reach
            for index in order:
                at_goal = at_goals[index // _DETOURS]
                # A goal that almost touches will do only if there is no better one.
                if at_goal >= min(berth / 3, max(at_goals)) and self._keeps_clear(
                    routes[index], berth, at_start, at_goal
                ):
                    return np.asarray(routes[index, 1:])
        return np.asarray(routes[0, 1:])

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

    def _keeps_clear(self, route: Floats, berth: float, at_start: float, at_goal: float) -> bool:
        joint_goals = self._joint_goals
        between = (joint_goals.poses_between(*leg) for leg in pairwise(route))
        poses = np.concatenate([route[1:-1], *between])
        widening = _WIDENING * self._reach * joint_goals.sweep(poses - route[[0, -1], None])
        needed = (0.8 * np.array([[at_start], [at_goal]]) + widening).min(axis=0).clip(max=berth)
        # Far-apart poses first, so that a blocked route is found out early.
        for index in np.argsort(np.arange(len(poses)) % 4, kind="stable") if berth else ():
            if self._simulator.clearance(poses[index], needed[index]) < needed[index]:
                return False
        return not self._simulator.collides(poses)
