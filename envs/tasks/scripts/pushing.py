"""Come down behind the object and push it straight to its goal. If it strays, lift off and try again."""

from typing import TYPE_CHECKING

import numpy as np

from reacharm.envs.rewards import length_of
from reacharm.envs.tasks.scripts.script import LEVEL, UP, Move, Script, View, choose, nearest_turn

if TYPE_CHECKING:
    from reacharm.envs.tasks.tabletop import TabletopTask
    from reacharm.envs.tasks.task import Blocks

# In sizes of the object.
ARRIVED, STRIDE, GAP, ASIDE = 0.15, 0.5, 0.15, 0.35
CENTRING = 1.3
"""The hand moves past the line by this factor, which steers the object back to it."""


class Pushing(Script):
    def __init__(self, task: TabletopTask) -> None:
        super().__init__(task)
        length, width, height = np.divide(task.scene.objects[0].size, task.size)
        self._run_up = np.hypot(length, width) / 2 + task.tool.radius(task.object_height) / task.size + GAP
        self._clear = height / 2 + 0.9
        """The tip passes over the object this far above its centre."""

    def decide(self, view: View, blocks: Blocks) -> Move:
        way, hand = view.to_goal * LEVEL, -view.to_object * LEVEL
        distance, above = length_of(way), -view.to_object[:, 2]
        forward = way / (distance[:, None] + 1e-9)
        behind = -np.vecdot(hand, forward)
        aside = hand + behind[:, None] * forward
        is_low = above < 0.3
        is_in_line = (behind > 0.3) & (length_of(aside) < np.where(is_low, 0.45, ASIDE))
        to_start = view.to_object - self._run_up * forward
        push = (
            forward * np.minimum(distance / 2 + 0.03, STRIDE)[:, None]
            - CENTRING * aside
            - above[:, None] * UP
        )
        shift = choose(
            (distance < ARRIVED, np.zeros(3)),
            (is_in_line & is_low, push),
            (is_in_line & (behind > self._run_up - 0.2), to_start),
            (above < self._clear - 0.35, 0.1 * hand + (self._clear - above)[:, None] * UP),
            otherwise=to_start + self._clear * UP,
        )
        # Side by side, the fingers make the broadest face. Near the goal, the way there swings too fast.
        course = np.arctan2(forward[:, 1], forward[:, 0])
        turn = np.where(
            is_in_line & is_low,
            nearest_turn(course - view.yaw, np.pi),
            nearest_turn(course, np.pi) - view.yaw,
        )
        is_steady = (is_in_line & ~is_low) | (is_low & (distance < 0.7)) | (distance < ARRIVED)
        return Move(shift, turn * ~is_steady, -np.ones(len(shift)))
