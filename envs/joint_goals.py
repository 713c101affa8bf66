"""Inverse kinematics for the task: of the poses that reach a target, the nearest with a clear way there."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.simulator import Simulator

# (starts, part of each joint's range to use): a quick search that keeps off the limits, then a thorough one.
_SEARCHES = ((8, 0.94), (48, 0.94), (256, 1.0))
EXACT = 1e-4  # metres
_PATH_STEP = 0.03  # of the reach: how far any point of the arm may move between collision checks


class JointGoals:
    """Deterministic: the same start and target always give the same pose."""

    def __init__(self, simulator: Simulator, speed: Floats, tolerance: float) -> None:
        self._simulator, self._arm = simulator, simulator.arm
        self._speed, self._tolerance = speed, tolerance
        self._starts = self._arm.random_poses(sum(count for count, _ in _SEARCHES))

    def find(self, q: Floats, target: Floats, known_reachable: bool = False) -> Floats:
        """The joint goal (joints,) for an arm at q (joints,). Refuses a target (3,) out of reach."""
        arm, fallback, nearest, used = self._arm, None, np.inf, 0
        for count, range_fraction in _SEARCHES:
            starts = np.vstack([q, self._starts[used : used + count]])
            used += count
            poses, misses = arm.inverse_kinematics(target, starts, range_fraction)
            nearest = min(nearest, misses.min())
            # Last of all, settle for a pose within the tolerance, as at the very edge of the workspace.
            enough = EXACT if range_fraction < 1 or nearest > self._tolerance else nearest + EXACT
            moves = arm.difference(poses[misses <= enough], q)
            for move in moves[np.argsort(np.linalg.norm(moves / self._speed, axis=1), kind="stable")]:
                if self._simulator.collides((q + move)[None]):
                    continue
                if self._is_clear(q, move):
                    return np.asarray(q + move)
                fallback = q + move if fallback is None else fallback
        if fallback is not None:
            return np.asarray(fallback)
        if known_reachable:  # the search missed its free pose, which must cost an episode and not the run
            return np.asarray(q + arm.difference(poses[misses.argmin()], q))
        where = ", ".join(f"{value:g}" for value in target)
        if nearest > self._tolerance:
            raise InputError(f"The target ({where}) is {nearest:.3f} m out of the arm's reach.")
        raise InputError(f"The arm cannot reach the target ({where}) without touching itself or the floor.")

    def _is_clear(self, q: Floats, move: Floats) -> bool:
        sweep = np.linalg.norm(np.where(self._arm.prismatic, move / self._arm.reach, move))
        count = int(sweep / (4 * _PATH_STEP)) + 1
        return not self._simulator.collides(q + np.arange(1, count)[:, None] / count * move)
