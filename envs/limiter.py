"""`max_speed` and `max_acceleration`: bounds on how servo targets change. Arrays are (arms, joints)."""

import numpy as np

from reacharm.common.arrays import Floats, clip
from reacharm.envs.config import TaskConfig
from reacharm.robot.arm import Arm


class Limiter:
    """Its memory is the last targets, and then the step that led to them. It is plain arithmetic."""

    def __init__(self, arm: Arm, config: TaskConfig) -> None:
        self._joints, (self._lower, self._upper) = arm.joint_count, arm.stops
        self.longest = config.period * np.minimum(arm.speed, config.max_speed or np.inf)
        """The longest step (joints,)."""
        change = config.period**2 * np.array(config.max_acceleration or np.inf)
        self.sharpest = np.minimum(change, 2 * self.longest)
        """The most (joints,) by which a step may differ from the one before."""

    def first_memory(self, q: Floats) -> Floats:
        return np.concatenate([q, np.zeros_like(q)], axis=1)

    def recall(self, memory: Floats) -> tuple[Floats, Floats]:
        return memory[:, : self._joints], memory[:, self._joints :]

    def limit(self, step: Floats, memory: Floats) -> tuple[Floats, Floats]:
        """The targets after as much of `step` as is allowed, and the next memory."""
        targets, last_step = self.recall(memory)
        step = clip(step, -self.braking(targets - self._lower), self.braking(self._upper - targets))
        # These come last, so that they hold even for an arm that starts past a joint's limit.
        step = clip(step, -self.longest, self.longest)
        step = clip(step, last_step - self.sharpest, last_step + self.sharpest)
        return targets + step, np.concatenate([targets + step, step], axis=1)

    def braking(self, distance: Floats) -> Floats:
        """A step after which a target can still come to rest within `distance`.

        Steps of s, s − d, s − 2d... add up to at most (s + d/2)² / 2d.
        """
        half = self.sharpest / 2
        step: Floats = np.minimum(distance, 2 * np.sqrt(half * np.maximum(distance, half)) - half)
        return step
