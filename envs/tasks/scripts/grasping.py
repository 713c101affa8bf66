"""Come down round the object, square to it, close, and carry it to its goal. If it slips out, try again."""

from typing import TYPE_CHECKING

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.envs.rewards import length_of
from reacharm.envs.tasks.scripts.script import LEVEL, UP, Move, Script, View, choose, nearest_turn, vector

if TYPE_CHECKING:
    from reacharm.envs.tasks.task import Blocks

# In sizes of the object.
CENTRED, LOST, HOVER, PLACED = 0.12, 0.8, 0.8, 0.1
SQUARE = 0.12  # radians


class Picking(Script):
    reads = (*Script.reads, "object_yaw", "opening", "tip_velocity_z")

    def reset(self) -> None:
        self._closing: Flags = np.zeros(1, bool)
        self._opening: Floats = np.ones(1)

    def decide(self, view: View, blocks: Blocks) -> Move:
        opening = (blocks["opening"][:, 0] + 1) / 2
        if len(opening) != len(self._opening):
            self.reset()
        turn = self.turn_to_grasp(view, blocks) if self.task.table.turns else np.zeros(len(opening))
        off, above = length_of(view.to_object[:, :2]), -view.to_object[:, 2]
        hover = self.task.object_height / self.task.size / 2 + HOVER
        is_round_it = above < hover - 0.3
        is_lined_up = np.where(is_round_it, off < 0.4, (off < 0.15) & (abs(turn) < SQUARE)) & (opening > 0.8)
        # The table may stop the fingers before the tip is level with the object's centre.
        has_stopped = (above < 0.4) & (abs(vector(blocks, "tip_velocity")[:, 2]) < 0.02)
        has_arrived = (off < CENTRED) & ((above < CENTRED) | has_stopped)
        closing = self.keeps_closed(view, self._closing & (length_of(view.to_object) < LOST), has_arrived)
        is_firm = self._closing & (abs(opening - self._opening) < 0.02) & (opening < 0.98)
        self._closing, self._opening = closing, opening
        shift = choose(
            (closing & (is_firm | (view.height > 0.1)), self.carry(view)),
            (closing, view.to_object * UP),
            (is_lined_up, view.to_object),
            (is_round_it, (hover - above)[:, None] * UP),
            otherwise=view.to_object + hover * UP,
        )
        return Move(shift, turn * ~(closing | is_round_it), 1.0 - 2 * closing)

    def turn_to_grasp(self, view: View, blocks: Blocks) -> Floats:
        """Radians (arms,) to the yaw nearest 0 at which the fingers close across the object."""
        length, width, _ = self.task.scene.objects[0].size
        cosine, sine = blocks["object_yaw"][:, -2:].T
        symmetry = np.pi / 2 if self.task.is_square else np.pi
        to_x_axis = np.arctan2(sine, cosine) * symmetry / (2 * np.pi)
        wanted = nearest_turn(view.yaw + to_x_axis + np.pi / 2 * (width < length), symmetry)
        # Noise must not swing the hand between two grasps that are as good as each other.
        nearest = view.yaw + nearest_turn(wanted - view.yaw, symmetry)
        is_as_good = abs(nearest) < min(symmetry / 2 + SQUARE, self.task.table.turn)
        return np.where(is_as_good, nearest, wanted.clip(*self.task.tool.yaw_range)) - view.yaw

    def keeps_closed(self, view: View, is_holding: Flags, has_arrived: Flags) -> Flags:
        return is_holding | has_arrived

    def carry(self, view: View) -> Floats:
        """Off the table first, so that it is not dragged."""
        return view.to_goal * np.where(view.height[:, None] > 0.2, 1.0, UP)


class Stacking(Picking):
    def decide(self, view: View, blocks: Blocks) -> Move:
        move = super().decide(view, blocks)
        is_done = ~self._closing & self._is_stacked(view)
        # With one moving jaw, the fixed one still leans on the object until the hand is centred on it.
        leave = choose((self._opening > 0.7, view.to_object + 2 * UP), otherwise=view.to_object * LEVEL / 2)
        return Move(choose((is_done, leave), otherwise=move.shift), move.turn * ~is_done, move.gripper)

    def turn_to_grasp(self, view: View, blocks: Blocks) -> Floats:
        """Of the two ways to grasp a cube, the one that keeps the fingers clear of a lower one nearby."""
        turn, lower = super().turn_to_grasp(view, blocks), view.to_goal[:, :2]
        if not self.task.is_square or self.task.table.turn < np.pi / 2:
            return turn
        yaw = view.yaw + turn
        is_in_the_way = abs(np.sin(np.arctan2(lower[:, 1], lower[:, 0]) - yaw)) > np.sqrt(0.5)
        return np.asarray(turn - np.copysign(np.pi / 2, yaw) * (is_in_the_way & (length_of(lower) < 4)))

    def keeps_closed(self, view: View, is_holding: Flags, has_arrived: Flags) -> Flags:
        return (is_holding & (length_of(view.to_goal) > PLACED)) | (has_arrived & ~self._is_stacked(view))

    def carry(self, view: View) -> Floats:
        """Up, over the lower object, and down."""
        off, rise = length_of(view.to_goal[:, :2]), view.to_goal[:, 2]
        shift = view.to_goal + 0.4 * (off > PLACED)[:, None] * UP
        is_clear = (rise < -0.1) | (off < 0.3) | ((off > 3) & (view.height > 0.2))
        return choose((is_clear, shift), otherwise=shift * UP)

    def _is_stacked(self, view: View) -> Flags:
        return length_of(view.to_goal) < self.task.config.tolerance / self.task.size
