"""Things to push and pick: a cube, a box, a cylinder or a user's mesh."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from reacharm.common.errors import InputError
from reacharm.robot.description import Shape
from reacharm.robot.loading import open_object
from reacharm.robot.loading.geometry import solid
from reacharm.robot.scene import DENSITY, RigidObject

SHAPES = ("cube", "box", "cylinder")


def make_object(
    shape: str,
    size: float | Sequence[float],
    mass: float | None = None,
    friction: float = 1.0,
    color: tuple[float, ...] | None = None,
) -> RigidObject:
    """`shape` is one of `SHAPES` or a mesh file, and `size` one side or three, in metres.

    A cylinder stands upright. A mesh keeps its proportions and its z axis, and is scaled to fit `size`.
    """
    if np.size(size) not in (1, 3) or not np.all(np.isfinite(size) & np.greater(size, 0)):
        raise InputError(f"An object's size is one positive length or three, but got {size}.")
    x, y, z = np.broadcast_to(size, 3).astype(float).tolist()
    if (shape == "cube" and not x == y == z) or (shape == "cylinder" and x != y):
        raise InputError(f"A {shape} cannot have the sides {x:g}, {y:g} and {z:g}. Use a box.")
    if shape == "cylinder":
        shapes = [Shape("cylinder", (x / 2, z), color=color)]
    elif shape in SHAPES:
        shapes = [Shape("box", (x, y, z), color=color)]
    else:
        shapes, (x, y, z) = _fitted_mesh(Path(shape).expanduser(), (x, y, z), color)
    return RigidObject(
        tuple(shapes), (x, y, z), DENSITY * solid(shapes)[0] if mass is None else mass, friction
    )


def saved_object(
    folder: Path, size: Sequence[float] | None, mass: float | None, friction: float | None
) -> RigidObject:
    """The one that a run keeps. Its mass and friction can be changed, but not its size."""
    thing = open_object(folder)
    if size and not np.isclose(np.divide(thing.size, size).max(), 1):
        raise InputError(
            f"The object in {folder} is prepared already, so it needs the object_size {max(thing.size):g}."
        )
    return replace(thing, mass=mass or thing.mass, friction=thing.friction if friction is None else friction)


def _fitted_mesh(
    path: Path, size: tuple[float, ...], color: tuple[float, ...] | None
) -> tuple[list[Shape], list[float]]:
    from reacharm.robot.loading.meshes import collision_shapes, read_parts  # slow to import

    if not path.is_file():
        raise InputError(f"The object {str(path)!r} is neither a mesh file nor one of {', '.join(SHAPES)}.")
    try:
        triangles = np.concatenate(list(read_parts(path, (1.0, 1.0, 1.0)).values()))
    except InputError as error:
        raise InputError(f"The object {path} cannot be used: {error}.") from None
    low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
    if (high - low).min() < 1e-3 * (high - low).max():
        raise InputError(f"The object {path} is flat. Give a mesh of a solid.")
    factor = (size / (high - low)).min()
    fitted = factor * (triangles - (low + high) / 2)
    shapes = collision_shapes(Shape("mesh", (), color=color), {None: fitted}, snug=True)
    return shapes, (factor * (high - low)).tolist()
