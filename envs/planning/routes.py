"""A route to a target that touches nothing: a straight line in joint space, or else one with corners."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.envs.config import Scales
from reacharm.envs.planning import rrt
from reacharm.envs.planning.joint_goals import JointGoals, in_words
from reacharm.robot.arm import Arm
from reacharm.robot.description import Shape
from reacharm.robot.mechanics.clearance import Clearance

MAX_CORNERS = 10
"""Of a route, counting both of its ends."""
SECTIONS = 8
"""Each leg has this many equal parts, each with its own top speed."""
_FORESIGHT = 0.12  # seconds of travel before and after a narrow place, for which the arm is slow too
_GOALS = 6
_BACK_AWAY = 0.06  # seconds of travel
_LONGEST_TURN = 0.9 * np.pi  # between corners, as a continuous joint is steered the short way round


class Caution(NamedTuple):
    """A policy strays less from its route the slower it goes, so a slow route may pass closer to things."""

    margin: float
    """The clearance to keep, as a part of the scales' margin."""
    ramp: float
    """Seconds of travel in which to gain that margin, from an end of the route that lies within it."""
    stray: float
    """Seconds of travel by which a joint may leave the line, for each unit of the scales' margin."""
    speed: float
    """The top speed, as a part of the velocity scale."""
    samples: int
    """RRT-Connect's budget."""


FAST = Caution(margin=1.0, ramp=0.12, stray=0.67, speed=1.0, samples=0)
SLOW = Caution(margin=0.42, ramp=0.1, stray=0.25, speed=0.7, samples=150)
CAREFUL = Caution(margin=0.2, ramp=0.2, stray=0.1, speed=0.55, samples=400)
CREEPING = Caution(margin=0.08, ramp=1.0, stray=0.0, speed=0.3, samples=600)


class Route(NamedTuple):
    corners: Floats
    """Configurations (corners, joints), from the start to the joint goal."""
    speeds: Floats
    """Top speeds (corners - 1, SECTIONS), as parts of the velocity scale."""


class Planner:
    def __init__(self, arm: Arm, obstacles: Sequence[Shape], joint_goals: JointGoals, scales: Scales) -> None:
        self._arm, self._joint_goals, self._speed = arm, joint_goals, np.array(scales.speed)
        self._margin = scales.margin
        self.clearance = Clearance(arm, obstacles)
        # Parts that are always close, such as those of a wrist, get margins in proportion.
        usual = np.median([self.clearance.gaps(q, arm.reach) for q in arm.random_poses(64)], axis=0)
        self._margins = (usual / 2).clip(1e-4, scales.margin * arm.reach)

    def plan(self, q: Floats, target: Floats) -> Route:
        """From q (joints,), the fastest kind of route that there is. Refuses a target that has none."""
        if (held := self.nearby_goal(q, q, target)) is not None:
            return Route(np.array([q, held]), np.full((1, SECTIONS), FAST.speed))
        way_out = self._way_out(q)
        found, caution = self._route(way_out[-1], target)
        corners = np.array([*way_out[:-1], *found])
        return Route(corners, np.array([self._top_speeds(caution, *leg) for leg in pairwise(corners)]))

    def nearby_goal(self, start: Floats, goal: Floats, target: Floats) -> Floats | None:
        """A joint goal beside `goal` with a straight way from `start`, if `target` has one.

        Where the exact one is too near something, missing by a little is better than a swing to another.
        """
        moved, tolerance = self._joint_goals.nearby(goal, target), self._joint_goals.tolerance
        if moved is None or self.is_passable(start, moved):
            return moved
        step = self._backed_away(moved) - moved
        moved = moved + step / max(2 * self._arm.miss(target, moved + step) / tolerance, 1)
        for each in (moved, goal):
            if self._arm.miss(target, each) <= tolerance and self.is_passable(start, each):
                return each
        return None

    def free_goal(self, q: Floats, target: Floats) -> Floats:
        """The joint goal nearest q that touches nothing, with or without a route to it."""
        for goal in self._free(self._joint_goals.searches(q, target)):
            return goal
        raise InputError(f"The arm cannot reach the target {in_words(target)} without touching something.")

    def is_passable(self, start: Floats, end: Floats) -> bool:
        """Whether a straight line keeps the least margin, or comes hardly nearer anything than its start."""
        return self._line_check(CREEPING, start)(start, end)

    def _way_out(self, q: Floats) -> list[Floats]:
        """An arm that almost touches something first backs straight away from it."""
        if not 0 < (room := self._room(q)) < SLOW.margin / 2:
            return [q]
        away = self._backed_away(q)
        return [q, away] if self._room(away) > room and self.is_passable(q, away) else [q]

    def _backed_away(self, q: Floats) -> Floats:
        """A short way from q, in the direction that gains the most room from the nearest thing."""
        room = self._room(q)
        slopes = np.array([self._room(q + 1e-3 * step) - room for step in np.diag(self._speed)])
        away = q + _BACK_AWAY * self._speed * slopes / (abs(slopes).max() + 1e-12)
        return np.asarray(away.clip(*self._arm.stops))

    def _top_speeds(self, least: Caution, start: Floats, end: Floats) -> Floats:
        """Along a leg that was found with the `least` margin, the arm is slow only where it has no more."""
        speeds, seconds = np.full(SECTIONS, least.speed), abs((end - start) / self._speed).max()
        faster = [caution for caution in (FAST, SLOW, CAREFUL) if caution.speed > least.speed]
        for section in range(SECTIONS) if faster and seconds > _FORESIGHT else ():
            parts = np.array([section, section + 1]) / SECTIONS + np.array([-1, 1]) * _FORESIGHT / seconds
            ends = start + parts.clip(0, 1)[:, None] * (end - start)
            room = min(map(self._room, ends))
            wide = (each for each in faster if room >= 0.8 * each.margin and self._is_wide(each, *ends))
            speeds[section] = next(wide, least).speed
        return speeds

    def _route(self, q: Floats, target: Floats) -> tuple[Floats, Caution]:
        searches, goals = self._joint_goals.searches(q, target), []
        for goal in self._free(islice(searches, 2)):
            if self._has_room(goal, FAST) and self._is_wide(FAST, q, goal):
                return np.array([q, goal]), FAST
            goals.append(goal)
        if not any(self._has_room(goal, SLOW) for goal in goals):
            goals = [*goals, *self._free(searches)] or [self.free_goal(q, target)]
            roomiest = sorted(goals, key=self._room)[-2:]
            beside = [each for goal in roomiest for each in self._joint_goals.around(goal, target)]
            goals = sorted([*goals, *beside], key=self._room, reverse=True)
        for caution in (SLOW, CAREFUL, CREEPING):
            ends = [goal for goal in goals if self._has_room(goal, caution)] or goals[:1]
            if (corners := self._corners(caution, q, ends)) is not None:
                return corners, caution
        raise InputError(f"The arm has no route to the target {in_words(target)} that touches nothing.")

    def _is_wide(self, caution: Caution, q: Floats, goal: Floats) -> bool:
        """Whether the straight line keeps its margin, and is still free if the joints stray either way."""
        stray, check = caution.stray * self._margin * self._speed, self._line_check(caution, q, goal)
        middle = q + np.array([[0.1], [0.9]]) * (goal - q)
        beside = ((middle + side).clip(*self._arm.stops) for side in (stray, -stray))
        return check(q, goal) and all(self.is_passable(*line) for line in beside)

    def _corners(self, caution: Caution, q: Floats, goals: list[Floats]) -> Floats | None:
        for goal in goals:
            if self._is_wide(caution, q, goal):
                return np.array([q, goal])
        if self._room(q) < 0:
            return None
        arm, speed, goals = self._arm, self._speed, self._distinct(goals)
        check, random = self._line_check(caution, q, *goals), np.random.default_rng(0)

        def is_clear(start: Floats, end: Floats) -> bool:  # in seconds of travel, so that short means quick
            start, end = start * speed, end * speed
            return bool((abs(end - start) * arm.continuous).max() <= _LONGEST_TURN) and check(start, end)

        lower, upper = arm.inner_range(0.94)
        samples = random.uniform(lower, upper, (caution.samples, len(q))) + arm.continuous * q
        path = rrt.connect(q / speed, np.array(goals) / speed, samples / speed, is_clear)
        path = path and rrt.shorten(path, is_clear, random)
        return np.array(path) * speed if path and len(path) < MAX_CORNERS else None

    def _line_check(self, caution: Caution, *ends: Floats) -> rrt.IsClear:
        margins = caution.margin * self._margins
        gaps = np.array([self.clearance.gaps(end, margins.max(initial=0)) for end in ends])
        spots = {"spots": np.array(ends), "gaps": (0.8 * gaps).clip(0), "ramp": caution.ramp * self._speed}
        return partial(self.clearance.is_clear, margins=margins, **spots)

    def _room(self, q: Floats) -> float:
        """The least clearance in a configuration, in margins. Negative if it touches."""
        return float(
            (self.clearance.gaps(q, self._margin * self._arm.reach) / self._margins).min(initial=np.inf)
        )

    def _has_room(self, goal: Floats, caution: Caution) -> bool:
        return self._room(goal) >= caution.margin / 2

    def _free(self, searches: Iterator[Floats]) -> Iterator[Floats]:
        return (goal for goals in searches for goal in goals if self._room(goal) > 0)

    def _distinct(self, goals: list[Floats]) -> list[Floats]:
        kept: list[Floats] = []
        for goal in goals:
            if len(kept) < _GOALS and all(abs((goal - other) / self._speed).max() > 0.05 for other in kept):
                kept.append(goal)
        return kept
