"""The `[task]` section of the config."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from reacharm.common.settings import Settings
from reacharm.envs.obstacles import Obstacles
from reacharm.envs.variation import Vary

PERIOD = 0.02
"""Seconds between actions."""
LOOK_AHEAD = 0.06
"""Seconds. An arm that is this far from its goal, at its present speed, is on time to stop there."""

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
    lead: tuple[PositiveFloat, ...] | None = None
    """Under position control, how far each servo's target may run ahead of its joint."""
    margin: PositiveFloat = 0.005
    """The clearance that a route at full speed keeps, as a part of the arm's reach."""
    ramps: bool = False
    """Whether a route speeds up and brakes no harder than the motors can."""
    prediction: NonNegativeFloat = 0.0
    """Computed torque uses the dynamics of where the arm will be after this many seconds."""


class TaskConfig(Settings):
    """What the arm must do, and what it is told."""

    control: Literal["torque", "computed-torque", "position"] | None = None
    """What an action means. If left out, it follows from the arm and from whether that varies."""
    guidance: Literal["ik", "none"] = "ik"
    """ik: observation and reward may use a joint goal from inverse kinematics."""
    goal: Literal["point", "pose", "moving"] = "point"
    """What the tip must meet: a point, a point and an orientation, or a point that moves."""
    reward: str = "dense"
    """dense, distance or sparse; or the name of your own function, which you pass in Python."""
    tolerance: float = Field(0.01, gt=0, le=1)
    """How near the tip must be, in metres."""
    angle_tolerance: float | None = Field(None, gt=0, le=180)
    """How near a pose goal's orientation must be, in degrees. 5 if left out."""
    target_speed: float | None = Field(None, gt=0, le=10)
    """A moving goal's top speed in metres a second. If left out, 0.25, or less for a small or slow arm."""
    terminate_on_success: bool = True
    """End an episode once the tip is within the tolerance and at rest."""
    episode_seconds: float | None = Field(None, ge=0.5, le=600)
    """The time limit. If left out, it follows from the arm's speed."""
    home: tuple[float, ...] | None = None
    """Start every episode from this pose."""
    target: tuple[float, ...] | None = None
    """Use this one target: x, y and z in metres, then for a pose goal a quaternion x, y, z and w."""
    target_box: tuple[Point, Point] | None = None
    """Draw targets from the box between these two corners."""
    obstacles: Obstacles = ()
    """Boxes and spheres that the arm must not touch, or the name of a bundled scene: posts."""
    servo_stiffness: tuple[Annotated[float, Field(ge=1e-9, le=1e12)], ...] | None = None
    """Under position control, N·m for each radian of error: one value, or one for each joint."""
    servo_damping: tuple[Annotated[float, Field(ge=0, le=1e12)], ...] | None = None
    """Under position control, N·m for each radian a second. Both follow from the arm if left out."""
    randomize: bool = False
    """Let the real arm differ from its file in each episode, over ranges that follow from the arm."""
    vary: Vary | None = None
    """Your own range for mass, payload, damping, friction, strength, noise or delay. May be repeated."""
    history: bool | None = None
    """Show the policy its recent actions and speeds, so that it can adapt. On if anything varies."""
    scales: Scales | None = None

    @property
    def target_size(self) -> int:
        return 7 if self.goal == "pose" else 3

    @property
    def can_relabel(self) -> bool:
        """Whether a moment's state is all that it takes to make a goal of it, as hindsight needs."""
        return self.goal == "point" and not (self.obstacles and self.guidance == "ik")

    @field_validator("servo_stiffness", "servo_damping", mode="before")
    @classmethod
    def _one_gain_will_do(cls, gains: Any) -> Any:
        return [gains] if isinstance(gains, int | float) else gains

    @model_validator(mode="after")
    def _can_work_together(self) -> Self:
        pose, moving, servo = self.goal == "pose", self.goal == "moving", self.control == "position"
        faults = {
            "Set target or target_box, not both.": self.target and self.target_box,
            f"goal {self.goal} needs guidance ik.": (pose or moving) and self.guidance != "ik",
            f"goal {self.goal} cannot be drawn from a target_box.": (pose or moving) and self.target_box,
            "A moving goal has no fixed target; see record --path.": moving and self.target,
            "A moving goal leaves no freedom to go round obstacles.": moving and self.obstacles,
            f"The {self.reward} reward ignores orientation.": pose and self.reward in ("distance", "sparse"),
            "angle_tolerance is for goal pose.": self.angle_tolerance and not pose,
            "target_speed is for goal moving.": self.target_speed and not moving,
            "servo_stiffness is for control position.": self.servo_stiffness and not servo,
            "servo_damping is for control position.": self.servo_damping and not servo,
            f"The target of a {self.goal} goal has {self.target_size} numbers, but got {self.target}.": (
                self.target is not None and len(self.target) != self.target_size
            ),
        }
        for message in filter(faults.get, faults):
            raise ValueError(message)
        return self
