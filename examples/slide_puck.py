"""Your own task: strike a puck so that it slides to a target beyond the arm's reach, and stops there.

reacharm train --task examples/slide_puck.py:Slide --config examples/slide_puck.toml
"""

from typing import ClassVar

import numpy as np

from reacharm.envs.rewards import length_of
from reacharm.envs.tasks import Push

GRAVITY = 9.81


class Slide(Push):
    default_arm, seconds = "panda", 6.0
    defaults: ClassVar = {
        "object": "cylinder",
        "object_size": (0.06, 0.06, 0.04),
        "object_friction": 0.015,
        "tolerance": 0.05,
        "tip_speed": 0.55,
        "rate": 20,
    }

    def sample_target(self, random, place, objects):
        """Further from the base than the tip can get."""
        farthest = length_of(self.arm.workspace[:, :2]).max()
        direction = place[:2] + self.table.center
        distance = farthest + random.uniform(0.05, 0.15)
        return np.append(distance * direction / length_of(direction), place[2])

    def progress(self, now, way):
        """Judge the puck by where friction will stop it, so that a strike is rewarded at once."""
        velocity = now.object_velocity[:, 0]
        glide = velocity * length_of(velocity)[:, None] / (2 * self.config.object_friction * GRAVITY)
        miss, to_puck = way - glide, now.objects[:, 0, :3] - now.tip
        # A round puck leaves along the line from the hand, so the hand must be in line before it strikes.
        sideways = (miss[:, 0] * to_puck[:, 1] - miss[:, 1] * to_puck[:, 0]) / (length_of(miss) + 0.05)
        aim = -0.6 * np.tanh(abs(sideways) / 0.02) * np.tanh(length_of(miss) / 0.1)
        return super().progress(now, miss) | {"aim": aim, "precision": -np.tanh(length_of(miss) / 0.15)}
