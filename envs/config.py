"""The `[task]` section of the config."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from reacharm.common.settings import Settings

PERIOD = 0.02
"""Seconds between actions."""

Point = tuple[float, float, float]


class Scales(Settings):
    """The units in which a policy sees and acts. A run keeps them, as its weights depend on them."""

    length: PositiveFloat
    """Metres that count as far."""
    fine_length: PositiveFloat
    """Metres that count as near."""
    speed: tuple[PositiveFloat, ...]
    """Each joint's cruising speed. A joint error divided by it is a time to go."""
    acceleration: tuple[PositiveFloat, ...]
    """What an action of 1 asks of each joint under computed torque."""
    time: PositiveFloat
    """A time to go that counts as long."""
    fine_time: PositiveFloat
    """A time to go that counts as short."""


class TaskConfig(Settings):
    """What the arm must do, and what it is told."""

    control: Literal["torque", "computed-torque"] | None = None
    """What an action means. If left out: torque for arm3, computed-torque for other arms."""
    guidance: Literal["ik", "none"] = "ik"
    """ik: observation and reward may use a joint goal from inverse kinematics."""
    reward: str = "dense"
    """dense, distance or sparse; or the name of your own function, which you pass in Python."""
    tolerance: float = Field(0.01, gt=0, le=1)
    """How near the tip must be, in metres."""
    terminate_on_success: bool = True
    """End an episode once the tip is within the tolerance and at rest."""
    episode_seconds: float | None = Field(None, ge=0.5, le=600)
    """The time limit. If left out, it follows from the arm's speed."""
    home: tuple[float, ...] | None = None
    """Start every episode from this pose."""
    target: Point | None = None
    """Use this one target, in metres."""
    target_box: tuple[Point, Point] | None = None
    """Draw targets from the box between these two corners."""
    scales: Scales | None = None

    @model_validator(mode="after")
    def _one_source_of_targets(self) -> Self:
        if self.target is not None and self.target_box is not None:
            raise ValueError("Set target or target_box, not both.")
        return self
