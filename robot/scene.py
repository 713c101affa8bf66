"""What stands round an arm: obstacles, a table, and objects that are free to move. In SI units."""

from dataclasses import dataclass

from reacharm.common.arrays import Floats
from reacharm.robot.arm import Arm
from reacharm.robot.description import Shape

DENSITY = 1000.0
"""Of an object whose mass is not given, in kg/m³."""


@dataclass(frozen=True)
class RigidObject:
    """Its pose is 7 numbers: its centre, and a quaternion x, y, z, w. Unturned, it can rest on a table."""

    shapes: tuple[Shape, ...]
    """Convex parts, in a frame at its centre. Their colour is its own."""
    size: tuple[float, float, float]
    """The sides of the box that holds it."""
    mass: float
    friction: float


@dataclass(frozen=True)
class Scene:
    obstacles: tuple[Shape, ...] = ()
    """Boxes and spheres that the arm must not touch."""
    table: Shape | None = None
    """A level box, which only the gripper or the last link may touch."""
    objects: tuple[RigidObject, ...] = ()
    region: Floats | None = None
    """The corners (4, 3), in order, of the square on the table in which objects start."""
    decorations: tuple[Shape, ...] = ()
    """Drawn in their own colours, and never simulated."""


def size_to_grasp(opening: float) -> float:
    """The side of the usual cube for a gripper: half its opening, to the millimetre and at most 5 cm."""
    return min(max(round(float(opening) / 2, 3), 0.001), 0.05)


def usual_object_size(arm: Arm) -> float:
    """The side of an arm's usual cube. With no gripper, it is 5% of the reach."""
    gripper = arm.description.gripper
    return size_to_grasp(gripper.opening_m) if gripper else max(round(0.05 * arm.reach, 3), 0.001)
