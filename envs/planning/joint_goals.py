"""Inverse kinematics for the task: the configurations that reach a target, the nearest first."""

from collections.abc import Iterator

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm

# (starts, part of each joint's range to use): a quick search that keeps off the limits, then thorough ones.
_SEARCHES = ((8, 0.94), (48, 0.94), (256, 1.0))
EXACT = 1e-4  # metres
NEARBY = 0.1
"""Seconds of travel within which a solution is the one that the arm is already at."""


class JointGoals:
    """Deterministic: the same start and target always give the same configurations."""

    def __init__(self, arm: Arm, speed: Floats, tolerance: float, with_room: bool = False) -> None:
        """`with_room` favours joints far from their limits, from where a moving target can be followed."""
        self._arm, self._speed, self.tolerance = arm, speed, tolerance
        self._seconds_for_room = 1.5 * with_room
        self._starts = arm.random_poses(sum(count for count, _ in _SEARCHES))

    def nearby(self, q: Floats, target: Floats) -> Floats | None:
        """The joint goal that is `NEARBY` q (joints,), however near a limit, if there is one."""
        arm = self._arm
        solutions, misses = arm.inverse_kinematics(target, q[None], 0.995)
        move = arm.difference(solutions[0], q)
        if (excess := abs(move / self._speed).max() / NEARBY) > 1:
            # Near a singularity the exact solution leaps, though the tip hardly has to move.
            move /= excess
            return q + move if arm.miss(target, q + move) <= self.tolerance / 2 else None
        return q + move if misses[0] <= self.tolerance else None

    def searches(self, q: Floats, target: Floats) -> Iterator[Floats]:
        """Joint goals (n, joints) from ever wider searches. Refuses a target that none of them reaches."""
        arm, least_miss, used = self._arm, np.inf, 0
        for count, range_fraction in _SEARCHES:
            starts = np.vstack([q, self._starts[used : used + count]])
            used += count
            solutions, misses = arm.inverse_kinematics(target, starts, range_fraction)
            least_miss = min(least_miss, float(misses.min()))
            # Last of all, settle for one within the tolerance, as at the very edge of the workspace.
            enough = EXACT if range_fraction < 1 or least_miss > self.tolerance else least_miss + EXACT
            yield self._nearest_first(q, q + arm.difference(solutions[misses <= enough], q))
        if least_miss > self.tolerance:
            if (miss := arm.inverse_kinematics(target[:3], starts)[1].min()) > self.tolerance:
                hint = " Is it in millimetres or centimetres? Give metres." if miss > 10 * arm.reach else ""
                raise InputError(
                    f"The target {in_words(target)} is {miss:.3f} m out of the arm's reach.{hint}"
                )
            raise InputError(
                f"The arm reaches the point of the target {in_words(target)}, but not in that orientation."
            )

    def around(self, goal: Floats, target: Floats) -> Floats:
        """Joint goals (6, joints) beside `goal` that miss by half the tolerance, one in each direction."""
        shifts = self.tolerance / 2 * np.vstack([np.eye(3, len(target)), -np.eye(3, len(target))])
        solutions = [self._arm.inverse_kinematics(target + shift, goal[None])[0][0] for shift in shifts]
        return np.array(
            [each if self._arm.miss(target, each) < self.tolerance else goal for each in solutions]
        )

    def _nearest_first(self, q: Floats, goals: Floats) -> Floats:
        arm, cost = self._arm, np.linalg.norm((goals - q) / self._speed, axis=1)
        if self._seconds_for_room:
            outwards = abs(2 * goals - arm.lower - arm.upper) / (arm.upper - arm.lower) * ~arm.continuous
            cost += self._seconds_for_room * (outwards**4).sum(axis=1)
        return np.asarray(goals[np.argsort(cost, kind="stable")])


def in_words(target: Floats) -> str:
    return f"({', '.join(f'{value:g}' for value in target)})"
