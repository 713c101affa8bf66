"""Put an object on top of a second one, wherever that now is, and let go of both."""

from typing import Any

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.envs.measurement import Measurement, Snapshot
from reacharm.envs.rewards import Outcome, length_of
from reacharm.envs.tasks.features import object_axes, yaw_features
from reacharm.envs.tasks.pick import UP, Pick
from reacharm.envs.tasks.scripts.grasping import Stacking
from reacharm.envs.tasks.task import Blocks
from reacharm.envs.trajectories import Trajectories


class Stack(Pick):
    recipe, object_count, seconds = "stack", 2, 6.0
    script = Stacking
    reset_options = ("q", "qd", "objects")

    def sample_target(self, random: np.random.Generator, place: Floats, objects: Floats) -> Floats:
        return np.asarray(objects[1, :3] + (0, 0, self.object_height))

    def checked_target(self, values: Any) -> Floats:
        """The lower object says where the target is, so any value will do, or None."""
        return np.zeros(3)

    def target(self, step: Snapshot, goal: Floats) -> Floats:
        rise = self.object_height * step.object_scales.mean(axis=1, keepdims=True)
        return step.now.objects[:, 1, :3] + rise * (0, 0, 1)

    def achieved_goal(self, now: Measurement) -> None:
        return None

    def observe(self, now: Measurement, goal: Floats) -> Blocks:
        lower, axes = now.objects[:, 1, :3], object_axes(now.objects[:, 1, 3:])
        blocks = super().observe(now, lower + np.array([0, 0, self.object_height]))
        return blocks | {"lower_yaw": yaw_features(axes, self.heading(now, goal), self.is_square)}

    def conditions(self, outcome: Outcome) -> Flags:
        return np.asarray(~outcome.touching.any(axis=1))

    def progress(self, now: Measurement | Outcome, way: Floats) -> dict[str, Floats]:
        """The way leads over the lower object. Once the upper one is in place, what counts is to let go."""
        over = (2 * length_of(way[:, :2]) - self.size / 2).clip(0, 0.6 * self.size)
        terms = super().progress(now, way + over[:, None] * UP)
        placed = (3 - 3 * length_of(way) / self.config.tolerance).clip(0, 1)
        terms |= {name: terms[name] * (1 - placed) for name in terms if name != "object"}
        opened = (2 * self.opening(now.q) - 1).clip(0, 1)
        risen = (0.4 + (now.tip[:, 2] - now.objects[:, 0, 2]) / self.size).clip(0, 1)
        return terms | {"release": 0.3 * (placed * (opened + risen) - 2)}

    def reward(self, outcome: Outcome) -> dict[str, Floats]:
        terms, placed = super().reward(outcome), outcome.distance < outcome.tolerance
        terms["hold"] = np.where(placed, 0.3 * self.conditions(outcome), terms["hold"]) - 0.3
        if self.steers_tip:  # fingers that press don't move until they let go, so the command has to count
            terms["loosen"] = 0.2 * (placed * (1 + outcome.action[:, -1]) - 2)
        return terms

    def failures(self, played: Trajectories, tolerance: float) -> dict[str, Flags]:
        in_place = played.holding(played.distance <= tolerance).all(axis=1) & ~played.contact.any(axis=1)
        return {"did not let go": in_place} | super().failures(played, tolerance)
