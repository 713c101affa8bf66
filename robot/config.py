"""The `[arm]` section of the config."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from reacharm.common.settings import Settings


class JointOverride(Settings):
    """Values that replace the file's, in its units: N·m and rad, or N and m for a prismatic joint."""

    effort: PositiveFloat | None = None
    speed: PositiveFloat | None = None
    range: tuple[float, float] | None = None
    damping: NonNegativeFloat | None = None
    friction: NonNegativeFloat | None = None
    lock: float | None = None
    """Hold the joint rigid at this position."""

    @field_validator("range")
    @classmethod
    def _lower_comes_first(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends is not None and ends[0] >= ends[1]:
            raise ValueError(f"Write [lower, upper] with lower below upper, but got {list(ends)}.")
        return ends


class LinkOverride(Settings):
    """Values that replace the file's."""

    mass: NonNegativeFloat | None = None
    """In kg. The inertia scales with it."""


class ArmConfig(Settings):
    """Which arm, and what to change about it."""

    urdf: str = "arm3"
    """A URDF or xacro file, or one of arm3, kuka, panda and xarm6."""
    tip: str | None = None
    """The link that reaches. Found from the file if left out."""
    tip_offset: tuple[float, float, float] | None = None
    """The point that reaches, in metres in the tip link's frame."""
    xacro_args: dict[str, str] = Field(default_factory=dict)
    """Arguments for a xacro file."""
    mount_rpy: tuple[float, float, float] | None = None
    """Roll, pitch and yaw in radians that turn the whole arm: for a wall, a ceiling or a file with y up."""
    floor: float | Literal["auto", "none"] = "auto"
    """Height of the floor in metres. auto: the base's lowest point, or none on a ceiling or wall."""
    ignore_pairs: tuple[tuple[str, str], ...] = ()
    """Two links whose contact does not count."""
    length_unit: Literal["m", "cm", "mm", "in"] | None = None
    """The unit of the file's lengths. Checked if left out."""
    angle_unit: Literal["rad", "deg"] | None = None
    """The unit of the file's angles. Checked if left out."""
    mass_unit: Literal["kg", "g"] | None = None
    """The unit of the file's masses. Checked if left out."""
    mesh_scale: PositiveFloat | None = None
    """A factor for the meshes that are far too large or small for the arm, or for all if none is."""
    gripper_joint: str | None = None
    """The joint that drives the fingers. Found from the file if left out."""
    gripper_closes: Literal["lower", "upper"] | None = None
    """The limit of that joint at which the fingers are shut. Found from their shapes if left out."""
    grasp_point: tuple[float, float, float] | None = None
    """The point that grasps or pushes, in metres in the tip link's frame. Found if left out."""
    gripper_force: PositiveFloat | None = None
    """Newtons with which each finger presses. If left out, the file's effort, unless that would crush."""
    joints: dict[str, JointOverride] = Field(default_factory=dict)
    """Overrides by joint name."""
    links: dict[str, LinkOverride] = Field(default_factory=dict)
    """Overrides by link name."""

    def for_file(self, urdf: str) -> dict[str, Any]:
        """The settings with which to read another file, or another run's folder, as this arm was read."""
        own = set() if urdf.lower().endswith(".xacro") else {"xacro_args"}
        kept = {} if Path(urdf).is_dir() else self.model_dump(exclude_defaults=True, exclude=own)
        return kept | {"urdf": urdf}

    @field_validator("xacro_args", mode="before")
    @classmethod
    def _spell_switches_as_xacro_does(cls, arguments: Any) -> Any:
        if not isinstance(arguments, dict):
            return arguments
        return {name: str(v).lower() if isinstance(v, bool) else v for name, v in arguments.items()}
