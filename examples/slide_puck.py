"""Your own task: strike a puck so that it slides to a target beyond the arm's reach, and stops there.

reacharm train --task examples/slide_puck.py:Slide
"""

from typing import ClassVar

import numpy as np

from reacharm.envs.rewards import length_of
from reacharm.envs.tasks import Push

GRAVITY = 9.81


class Slide(Push):
    default_arm, seconds = "panda", 5.0
    defaults: ClassVar = {
        "object": "cylinder",
        "object_size": (0.06, 0.06, 0.04),
        "object_friction": 0.03,
        "tolerance": 0.05,
        "tip_speed": 0.8,
    }

    def sample_target(self, random, place, objects):
        """Further from the base than the tip can get."""
        farthest = length_of(self.arm.workspace[:, :2]).max()
        direction = place[:2] + self.table.center
        distance = farthest + random.uniform(0.1, 0.2)
        return np.append(distance * direction / length_of(direction), place[2])

    def progress(self, now, way):
        """Judge the puck by where friction will stop it, so that a strike is rewarded at once."""
        velocity = now.object_velocity[:, 0]
        glide = velocity * length_of(velocity)[:, None] / (2 * self.config.object_friction * GRAVITY)
        return super().progress(now, way - glide)
