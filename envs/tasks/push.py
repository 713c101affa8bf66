"""Push an object to a point of the table, with the gripper shut."""

from typing import Any

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.envs.measurement import Measurement, Snapshot
from reacharm.envs.rewards import Outcome, length_of
from reacharm.envs.tasks.features import direction_of, object_axes, yaw_features
from reacharm.envs.tasks.scripts.pushing import Pushing
from reacharm.envs.tasks.tabletop import TabletopTask
from reacharm.envs.tasks.task import Blocks


class Push(TabletopTask):
    recipe, gripper, seconds = "push", "shut", 6.0
    script = Pushing

    def checked_target(self, values: Any) -> Floats:
        target = super().checked_target(values)
        if abs(target[2] - self.resting_height) > 0.4 * self.object_height:
            raise InputError(
                f"A pushed object's centre stays at z = {self.resting_height:.3f}, and not {target[2]:g}."
            )
        return target

    def heading(self, now: Measurement, goal: Floats) -> Floats:
        """From the object to its goal."""
        return direction_of(goal[:, :2] - now.objects[:, 0, :2])

    def observe(self, now: Measurement, goal: Floats) -> Blocks:
        heading, axes = self.heading(now, goal), object_axes(now.objects[:, 0, 3:])
        hand = self.arm.tip_rotation(now.q).swapaxes(1, 2)
        return super().observe(now, goal) | {
            "object_to_heading": yaw_features(axes, heading, self.is_square),
            "hand_to_heading": yaw_features(hand, heading, is_square=False),
        }

    def target(self, step: Snapshot, goal: Floats) -> Floats:
        """A larger object rests higher."""
        return goal + (step.object_scales[:, :1] - 1) * (0, 0, self.object_height / 2)

    def progress(self, now: Measurement | Outcome, way: Floats) -> dict[str, Floats]:
        """The hand belongs behind the object until that is at its goal, and the way there leads round it."""
        to_object, distance = now.objects[:, 0, :3] - now.tip, length_of(way[:, :2]) + 1e-9
        radius = length_of(to_object[:, :2]) + 1e-9
        chord = length_of(way[:, :2] / distance[:, None] - to_object[:, :2] / radius[:, None])
        angle = chord + chord * chord * chord / 7  # within 0.1 of the angle between the two
        astray = np.maximum(angle, -to_object[:, 2] / (0.6 * self.size))
        gap = radius - self.size * (0.7 + 0.8 * np.minimum(astray, 1))
        error = np.stack([gap, 1.5 * self.size * angle, to_object[:, 2]], axis=1)
        unfinished = (2 * distance / self.config.tolerance - 1).clip(0, 1)
        nearby = self.nearness(np.maximum(length_of(to_object) - 1.5 * self.size, 0)[:, None])
        hand = 0.5 * unfinished * self.nearness(error) + 0.25 * (1 - unfinished) * nearby
        return super().progress(now, way) | {"hand": hand}
