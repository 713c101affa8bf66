"""An arm as plain data: links, joints and shapes, in SI units. Poses are 4×4 homogeneous matrices."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from reacharm.common.arrays import Floats


@dataclass
class Shape:
    kind: Literal["box", "cylinder", "sphere", "mesh"]
    size: tuple[float, ...]
    """box: three sides; cylinder: radius and length along z; sphere: radius; mesh: three scales."""
    origin: Floats = field(default_factory=lambda: np.eye(4))
    mesh: Path | None = None
    color: tuple[float, ...] | None = None
    """Red, green, blue and alpha, from 0 to 1."""


@dataclass
class Link:
    name: str
    mass: float = 0.0
    center: Floats = field(default_factory=lambda: np.zeros(3))
    """Centre of mass in the link's frame, (3,)."""
    inertia: Floats = field(default_factory=lambda: np.zeros((3, 3)))
    """About the centre of mass, along the link's axes, (3, 3)."""
    collisions: list[Shape] = field(default_factory=list)
    visuals: list[Shape] = field(default_factory=list)


@dataclass
class Mimic:
    """The joint's position is `multiplier` times the leader's, plus `offset`."""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass
class Joint:
    name: str
    kind: Literal["revolute", "continuous", "prismatic", "fixed"]
    parent: str
    child: str
    origin: Floats = field(default_factory=lambda: np.eye(4))
    axis: Floats = field(default_factory=lambda: np.array([1.0, 0.0, 0.0]))
    """Unit vector in the child's frame, (3,)."""
    lower: float = -np.pi
    upper: float = np.pi
    effort: float = 0.0
    speed: float = 0.0
    damping: float = 0.0
    friction: float = 0.0
    mimic: Mimic | None = None
    soft_range: tuple[float, float] = (-np.inf, np.inf)
    """What the file's safety controller allows. Loading narrows `lower` and `upper` to it."""


@dataclass(frozen=True)
class Gripper:
    """Fingers that one joint drives. They point along the tip's z axis, and close along its y axis."""

    joint: str
    closed: float
    open: float
    """With `closed`, positions of that joint."""
    gaps: tuple[float, ...]
    """Metres between the fingertips, at even steps from `closed` to `open`."""
    force: float
    """Newtons with which each side presses."""
    sides: tuple[tuple[str, ...], tuple[str, ...]]
    """The bodies on either side of an object. With one moving jaw, the other side is the hand."""

    @property
    def opening_m(self) -> float:
        return self.gaps[-1]

    def gap_at(self, position: Floats) -> Floats:
        """Metres between the fingertips at these positions of the joint."""
        share = (position - self.closed) / (self.open - self.closed)
        return np.asarray(np.interp(share, np.linspace(0, 1, len(self.gaps)), self.gaps))


@dataclass
class Description:
    """A prepared arm: every joint that is neither fixed nor a mimic is driven, and every value is valid."""

    name: str
    links: dict[str, Link]
    """By name, the root first. The root's frame is the world's, with z up."""
    joints: list[Joint]
    """Each after the joint that carries its parent link."""
    tip: str
    """The link whose origin reaches."""
    floor: float | None = None
    """Height of the floor, or None for no floor."""
    ignored_pairs: list[tuple[str, str]] = field(default_factory=list)
    """Rigid bodies (see `bodies.py`), or "floor", whose contact does not count."""
    repairs: list[str] = field(default_factory=list)
    gripper: Gripper | None = None
    """None if there is none, or if the arm was loaded only to reach."""

    @property
    def driven_joints(self) -> list[Joint]:
        return [joint for joint in self.joints if joint.kind != "fixed" and joint.mimic is None]
