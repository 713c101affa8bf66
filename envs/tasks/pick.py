"""Pick an object up, and hold it at a point in the air."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.envs.measurement import Measurement
from reacharm.envs.rewards import Outcome, length_of
from reacharm.envs.tasks.features import direction_of, object_axes, yaw_features
from reacharm.envs.tasks.scripts.grasping import Picking
from reacharm.envs.tasks.tabletop import TabletopTask

UP = np.array([0.0, 0.0, 1.0])


class Pick(TabletopTask):
    recipe, gripper, default_arm, seconds = "pick", "driven", "panda", 4.0
    script = Picking

    def sample_target(self, random: np.random.Generator, place: Floats, objects: Floats) -> Floats:
        return np.asarray(place + UP * random.uniform(self.size, max(self.table.side / 2, self.size)))

    def heading(self, now: Measurement, goal: Floats) -> Floats:
        """The way that the fingers close."""
        return direction_of(self.arm.tip_rotation(now.q)[:, :2, 1])

    def progress(self, now: Measurement | Outcome, way: Floats) -> dict[str, Floats]:
        """The hand comes from above, open and square to the object, and closes once it is round it."""
        to_object, opening = now.objects[:, 0, :3] - now.tip, self.opening(now.q)
        around = np.exp(-np.vecdot(to_object, to_object) / (0.5 * self.size) ** 2)
        closed = (2 - 2 * opening).clip(0, 1)
        over = (2 * length_of(to_object[:, :2]) - self.size / 2).clip(0, 1.2 * self.size)
        closing = self.arm.tip_rotation(now.q)[:, :2, 1]
        squareness = yaw_features(object_axes(now.objects[:, 0, 3:]), closing, is_square=True)[:, 0]
        return super().progress(now, way) | {
            "hand": 0.5 * self.nearness(to_object + over[:, None] * UP),
            "turn": 0.05 * (squareness - 1).clip(-2, 0),
            "grip": 0.15 * ((1 - around) * opening.clip(0, 1) + around * (1 + closed) - 2),
            "lift": 0.7 * self.nearness(2 * way[:, 2:]),
        }

    def reward(self, outcome: Outcome) -> dict[str, Floats]:
        return super().reward(outcome) | {"hold": 0.1 * (outcome.gripped[:, 0] - 1.0)}
