"""Your own task: bring the tip in front of one of six buttons on a panel, without touching the panel.

reacharm train --task examples/buttons.py:Buttons
"""

import numpy as np

from reacharm.envs.tasks import Reach
from reacharm.robot.description import Shape
from reacharm.robot.scene import Scene

BUTTONS = np.array([(0.6, y, z) for y in (-0.15, 0.0, 0.15) for z in (0.5, 0.65)])  # metres, sized for arm3
IN_FRONT = np.array([-0.07, 0.0, 0.0])


def placed(shape, center):
    shape.origin[:3, 3] = center
    return shape


class Buttons(Reach):
    options = ("guidance", "home")

    def make_scene(self):
        panel = placed(Shape("box", (0.04, 0.5, 0.35)), (0.62, 0.0, 0.575))
        buttons = [placed(Shape("sphere", (0.025,), color=(0.9, 0.2, 0.2, 1)), at) for at in BUTTONS]
        return Scene(obstacles=(panel,), decorations=tuple(buttons))

    def sample_target(self, random):
        return random.choice(BUTTONS) + IN_FRONT

    def reward(self, outcome):
        too_near = (outcome.tip[:, 0] > 0.56) & (outcome.distance < 0.1)
        return super().reward(outcome) | {"overshoot": -0.1 * too_near}

    def statistics(self, played):
        on_upper_row = played.target[:, 0, 2] > 0.6
        return {"upper_row_successes": int(played.success(self.config.tolerance)[on_upper_row].sum())}
