"""Pick an object up, and hold it at a point in the air."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.envs.measurement import Measurement
from reacharm.envs.rewards import Outcome
from reacharm.envs.tasks.tabletop import TabletopTask


class Pick(TabletopTask):
    recipe, gripper, default_arm, seconds = "pick", "driven", "panda", 5.0

    def sample_target(self, random: np.random.Generator, place: Floats, objects: Floats) -> Floats:
        return place + np.array([0, 0, random.uniform(self.size, max(self.table.side / 2, self.size))])

    def heading(self, now: Measurement, goal: Floats) -> Floats:
        """The way that the fingers close."""
        closing = self.arm.tip_rotation(now.q)[:, :2, 1] + (1e-9, 0.0)
        return closing / np.sqrt((closing * closing).sum(axis=1, keepdims=True))  # type: ignore[no-any-return]

    def reward(self, outcome: Outcome) -> dict[str, Floats]:
        return super().reward(outcome) | {"grip": 0.3 * (outcome.gripped[:, 0] - 1.0)}
