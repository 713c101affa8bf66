"""The `[task]` section of the config."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from reacharm.common.settings import Settings
from reacharm.envs.obstacles import Obstacles
from reacharm.envs.randomization import Vary
from reacharm.robot.objects import SHAPES
from reacharm.robot.tabletop import Tabletop

Point = tuple[float, float, float]


class Scales(Settings):
    """The units in which a policy sees and acts. A run keeps them, as its weights depend on them."""

    length: PositiveFloat
    """Metres that count as far."""
    fine_length: PositiveFloat
    """Metres that count as near."""
    speed: tuple[PositiveFloat, ...]
    """Each joint's velocity scale, at which it cruises. A joint error divided by it is a time to go."""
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
    tabletop: Tabletop | None = None


class TaskConfig(Settings):
    """What the arm must do, and what it is told."""

    OPTIONAL: ClassVar[tuple[str, ...]] = (
        *("guidance", "goal", "angle_tolerance", "target_speed", "home", "target", "target_box", "obstacles"),
        *("object", "object_size", "object_mass", "object_friction", "tip_speed"),
    )
    """The settings that only some tasks use."""

    name: str = "reach"
    """reach, push, pick or stack; or your own, as FILE.py:CLASS."""
    control: Literal["torque", "computed-torque", "position", "tip"] | None = None
    """What an action means. If left out, it follows from the task and the arm."""
    guidance: Literal["ik", "none"] | None = None
    """ik: observation and reward may use a joint goal from inverse kinematics. The default for reach."""
    rate: float = Field(50.0, ge=2, le=1000)
    """Actions a second. Under control tip, 10 if left out."""
    max_speed: tuple[Annotated[float, Field(ge=1e-4, le=1e3)], ...] | None = None
    """No servo's target moves faster, in rad/s, or m/s if it slides: one value, or one for each joint."""
    max_acceleration: tuple[Annotated[float, Field(ge=1e-4, le=1e6)], ...] | None = None
    """Nor changes its speed faster, in rad/s² or m/s². Either limit implies servos."""
    goal: Literal["point", "pose", "down", "moving"] = "point"
    """What the tip must meet: a point, a pose, a point with the tool down, or a point that moves."""
    reward: str = "dense"
    """dense, distance or sparse; or your own function, as FILE.py:NAME."""
    tolerance: float = Field(0.01, gt=0, le=1)
    """How near the tip must be, in metres. For an object, a quarter of its size if left out."""
    angle_tolerance: float | None = Field(None, gt=0, le=180)
    """How near a pose or down goal's orientation must be, in degrees. 5 if left out."""
    target_speed: float | None = Field(None, gt=0, le=10)
    """A moving goal's top speed in metres a second. If left out, 0.25, or less for a small or slow arm."""
    terminate_on_success: bool = True
    """End an episode once the tip is within the tolerance and at rest."""
    episode_seconds: float | None = Field(None, ge=0.5, le=600)
    """The time limit. If left out, it follows from the arm's speed."""
    home: tuple[float, ...] | None = None
    """Start every episode from this configuration."""
    target: tuple[float, ...] | None = None
    """Use this one target: x, y and z in metres, then for a pose goal a quaternion x, y, z and w."""
    target_box: tuple[Point, Point] | None = None
    """Draw targets from the box between these two corners."""
    obstacles: Obstacles = ()
    """Boxes and spheres that the arm must not touch, or the name of a bundled scene: posts."""
    object: str | None = None
    """What is moved: cube, box, cylinder, or a mesh file."""
    object_size: tuple[Annotated[float, Field(ge=0.002, le=2)], ...] | None = None
    """Its side in metres, or a box's three. If left out, half the gripper's opening, at most 5 cm."""
    object_mass: float | None = Field(None, ge=1e-6, le=1e4)
    """In kilograms. If left out, that of as much water."""
    object_friction: float | None = Field(None, ge=0, le=2)
    """Its coefficient of friction, on the table and between the fingers."""
    tip_speed: float | None = Field(None, gt=0, le=10)
    """Under control tip, the metres a second that an action of 1 asks for. It suits the table if left out."""
    frame: Literal["base", "task"] = "base"
    """task: under control tip, observe and act along the task's own heading, as train does."""
    servo_stiffness: tuple[Annotated[float, Field(ge=1e-9, le=1e12)], ...] | None = None
    """Under position control, N·m for each radian of error: one value, or one for each joint."""
    servo_damping: tuple[Annotated[float, Field(ge=0, le=1e12)], ...] | None = None
    """Under position control, N·m for each radian a second. Both follow from the arm if left out."""
    randomize: bool = False
    """Domain randomisation: let the arm differ from its file in each episode, over ranges that suit it."""
    vary: Vary | None = None
    """Your own range for one thing, such as mass, payload, delay or object_size. May be repeated."""
    history: bool | None = None
    """Show the policy its recent actions and speeds, so that it can adapt. On if anything varies."""
    scales: Scales | None = None

    @property
    def period(self) -> float:
        """Seconds between actions."""
        return 1 / self.rate

    @property
    def is_limited(self) -> bool:
        """Whether the servos' targets pass through a `Limiter`."""
        return bool(self.max_speed or self.max_acceleration)

    @property
    def has_servos(self) -> bool:
        return self.control in ("position", "tip") or (self.control is None and self.is_limited)

    @property
    def size(self) -> float:
        """The object's least width, across which it is gripped."""
        return min((self.object_size or ())[:2])

    @property
    def has_mesh(self) -> bool:
        return self.object not in (None, *SHAPES)

    @property
    def step_limit(self) -> int:
        return round((self.episode_seconds or 0) * self.rate)

    @property
    def look_ahead(self) -> float:
        """Seconds. An arm that is this far from its goal, at its present speed, is on time to stop there."""
        return max(0.06, 3 / self.rate)

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """With these values for the settings that were left out."""
        given = {name for name in self.model_fields_set if getattr(self, name) is not None}
        missing = {name: value for name, value in defaults.items() if name not in given}
        return (
            self.parse({name: getattr(self, name) for name in given} | missing, "task") if missing else self
        )

    def chosen_options(self) -> set[str]:
        """Those of `OPTIONAL` that ask for something."""
        return {name for name in self.OPTIONAL if getattr(self, name) not in (None, (), "none", "point")}

    @field_validator(
        "servo_stiffness", "servo_damping", "object_size", "max_speed", "max_acceleration", mode="before"
    )
    @classmethod
    def _one_number_will_do(cls, values: Any) -> Any:
        return [values] if isinstance(values, int | float) else values

    @model_validator(mode="after")
    def _can_work_together(self) -> Self:
        if self.target and self.target_box:
            raise ValueError("Set target or target_box, not both.")
        if self.is_limited and not self.has_servos:
            raise ValueError(
                "max_speed and max_acceleration bound servo targets, "
                f"and control {self.control} gives torques. Use control position."
            )
        if self.tip_speed and self.control not in (None, "tip"):
            raise ValueError("tip_speed is for control tip.")
        for name in ("servo_stiffness", "servo_damping"):
            if getattr(self, name) and not self.has_servos:
                raise ValueError(f"{name} is for control position.")
        return self
