"""What the scripts share. They know the arm and the table, and of the moment only the observation."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from reacharm.common.arrays import Flags, Floats

if TYPE_CHECKING:
    from reacharm.envs.tasks.tabletop import TabletopTask
    from reacharm.envs.tasks.task import Blocks

UP, LEVEL = np.array([0.0, 0.0, 1.0]), np.array([1.0, 1.0, 0.0])


class Move(NamedTuple):
    """Where the hand should be after this step, if it is fast enough."""

    shift: Floats
    """Metres (arms, 3), in the base's frame."""
    turn: Floats
    """Radians (arms,) about the vertical."""
    gripper: Floats
    """(arms,): +1 opens and -1 closes."""


class View(NamedTuple):
    """The observation, with lengths in sizes of the object."""

    to_object: Floats
    """From the tip, (arms, 3)."""
    to_goal: Floats
    """From the object, (arms, 3)."""
    height: Floats
    """The object's (arms,), above where it would rest."""
    closing: Floats
    """The horizontal part (arms, 2) of the way that the fingers close."""
    yaw: Floats
    """The tool's, in radians (arms,)."""


class Script(ABC):
    reads: ClassVar[tuple[str, ...]] = ("to_object_xy", "to_goal_xy", "place_z", "hand_yaw")
    """The blocks that an observation must have."""

    def __init__(self, task: Any) -> None:
        self.task: TabletopTask = task
        self.reset()

    def reset(self) -> None:  # noqa: B027
        """Forget the steps before."""

    def move(self, blocks: Blocks) -> Move:
        """For an observation in the base's frame."""
        unit = self.task.table.side / 2 / self.task.size
        to_object, to_goal, place = (
            unit * vector(blocks, name) for name in ("to_object", "to_goal", "place")
        )
        closing = blocks["hand_yaw"]
        move = self.decide(
            View(to_object, to_goal, place[:, 2], closing, self.task.tool.yaw_of(closing)), blocks
        )
        return move._replace(shift=self.task.size * move.shift)

    @abstractmethod
    def decide(self, view: View, blocks: Blocks) -> Move:
        """The move, with its shift in sizes of the object."""


def vector(blocks: Blocks, name: str) -> Floats:
    """The vectors (arms, 3) that `at_scales` was given, in its first unit."""
    return np.hstack([blocks[f"{name}_xy"][:, :2], blocks[f"{name}_z"][:, :1]])


def nearest_turn(angle: Floats, symmetry: float) -> Floats:
    """The least turn that does as well as `angle`, for a thing that looks the same every `symmetry`."""
    return (angle + symmetry / 2) % symmetry - symmetry / 2


def choose(*cases: tuple[Flags, Floats], otherwise: Floats) -> Floats:
    """For each arm, the vector (arms, 3) of the first case that holds."""
    return np.select([holds[:, None] for holds, _ in cases], [shift for _, shift in cases], otherwise)
