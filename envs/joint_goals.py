"""Inverse kinematics for the task: of the poses that reach a target, the nearest with a clear way there."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.simulator import Simulator

# (starts, part of each joint's range to use): a quick search that keeps off the limits, then a thorough one.
_SEARCHES = ((8, 0.94), (48, 0.94), (256, 1.0))
EXACT = 1e-4  # metres
_PATH_STEP = 0.03  # of the reach: how far any point of the arm may move between collision checks
_CHOICES = 16
_CRAMPED_SECONDS = 1.5  # the longer way that is worth taking to keep a joint off its limit


class JointGoals:
    """Deterministic: the same start and target always give the same pose."""

    def __init__(self, simulator: Simulator, speed: Floats, tolerance: float) -> None:
        self._simulator, self._arm = simulator, simulator.arm
        self._speed, self._tolerance = speed, tolerance
        self._starts = self._arm.random_poses(sum(count for count, _ in _SEARCHES))

    def find(self, q: Floats, target: Floats, known_reachable: bool = False) -> Floats:
        """The joint goal (joints,) for an arm at q (joints,). Refuses a target out of reach."""
        fallback = None
        for goal in self.candidates(q, target, known_reachable):
            if self.is_clear(q, goal):
                return goal
            fallback = goal if fallback is None else fallback
        assert fallback is not None
        return fallback

    def find_with_room(self, q: Floats, target: Floats, known_reachable: bool) -> Floats:
        """As `find`, but it goes a little further for a pose with room to follow a target that moves."""
        arm = self._arm
        goals = np.array([*islice(self.candidates(q, target, known_reachable), _CHOICES)])
        outwards = abs(2 * goals - arm.lower - arm.upper) / (arm.upper - arm.lower) * ~arm.continuous
        seconds = abs((goals - q) / self._speed).max(axis=1)
        goals = goals[np.argsort(seconds + _CRAMPED_SECONDS * (outwards**4).sum(axis=1), kind="stable")]
        return np.asarray(next((goal for goal in goals if self.is_clear(q, goal)), goals[0]))

    def candidates(self, q: Floats, target: Floats, known_reachable: bool) -> Iterator[Floats]:
        """The free poses that reach the target, at least one. Each search gives its nearest first."""
        arm, nearest, used, found = self._arm, np.inf, 0, False
        for count, range_fraction in _SEARCHES:
            starts = np.vstack([q, self._starts[used : used + count]])
            used += count
            poses, misses = arm.inverse_kinematics(target, starts, range_fraction)
            nearest = min(nearest, float(misses.min()))
            # Last of all, settle for a pose within the tolerance, as at the very edge of the workspace.
            enough = EXACT if range_fraction < 1 or nearest > self._tolerance else nearest + EXACT
            moves = arm.difference(poses[misses <= enough], q)
            for move in moves[np.argsort(np.linalg.norm(moves / self._speed, axis=1), kind="stable")]:
                if not self._simulator.collides((q + move)[None]):
                    found = True
                    yield q + move
        if found:
            return
        if known_reachable:  # the search missed its free pose, which must cost an episode and not the run
            yield q + arm.difference(poses[misses.argmin()], q)
            return
        where = ", ".join(f"{value:g}" for value in target)
        if nearest <= self._tolerance:
            raise InputError(f"The arm cannot reach the target ({where}) without touching something.")
        if (miss := arm.inverse_kinematics(target[:3], starts)[1].min()) > self._tolerance:
            raise InputError(f"The target ({where}) is {miss:.3f} m out of the arm's reach.")
        raise InputError(f"The arm reaches the point of the target ({where}), but not in that orientation.")

    def is_clear(self, start: Floats, end: Floats) -> bool:
        """Whether the arm touches nothing on the straight line between two poses."""
        return not self._simulator.collides(self.poses_between(start, end))

    def poses_between(self, start: Floats, end: Floats) -> Floats:
        """Poses (poses, joints) that lie close enough together to stand for that line."""
        count = int(self.sweep(end - start) / (4 * _PATH_STEP)) + 1
        return np.asarray(start + np.arange(1, count)[:, None] / count * (end - start))

    def sweep(self, moves: Floats) -> Floats:
        """The length in radians of each move (..., joints). A slide of one reach counts as a radian."""
        return np.asarray(
            np.linalg.norm(moves / np.where(self._arm.prismatic, self._arm.reach, 1.0), axis=-1)
        )
