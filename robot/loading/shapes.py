"""Giving every link that has a shape both something to collide with and something to show."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from reacharm.robot.description import Description, Shape
from reacharm.robot.loading.repairs import report

if TYPE_CHECKING:
    from reacharm.robot.loading.meshes import Parts


def prepare_shapes(robot: Description) -> list[str]:
    """Convert the meshes, and return the links that are left with no shape because theirs are missing."""
    empty, bare, no_collision, no_visual, partial = [], [], [], [], []
    for name, link in robot.links.items():
        given = link.collisions + link.visuals
        collisions = list(filter(None, map(_load, link.collisions)))
        visuals = list(filter(None, map(_load, link.visuals)))
        if not all(map(_has_size, given)):
            empty.append(name)
        if visuals and not collisions:
            no_collision.append(name)
        elif collisions and not visuals:
            no_visual.append(name)
        elif visuals and len(collisions + visuals) < sum(map(_has_size, given)):
            partial.append(name)
        elif not visuals and any(map(_has_size, given)):
            bare.append(name)
        link.collisions = [part for source in collisions or visuals for part in _for_collision(*source)]
        link.visuals = [part for source in visuals or collisions for part in _for_showing(*source)]
    report(robot, "Left out shapes with no size", empty)
    report(robot, "Left out meshes that are missing or unreadable, beside shapes that are not", partial)
    report(robot, "Used the visual shape for collisions, which had none or a missing mesh", no_collision)
    report(robot, "Drew the collision shape, as there was no visual or its mesh is missing", no_visual)
    return bare


def _has_size(shape: Shape) -> bool:
    sizes = np.abs(shape.size) if shape.mesh else shape.size  # a negative scale mirrors
    return all(0 < size < np.inf for size in sizes)


# The `meshes` module is slow to import, so these three bring it in only for a mesh that exists.


def _load(shape: Shape) -> tuple[Shape, Parts | None] | None:
    """None if the shape cannot be used."""
    if not _has_size(shape) or (shape.mesh and not shape.mesh.exists()):
        return None
    if shape.mesh is None:
        return shape, None
    from reacharm.robot.loading.meshes import read_parts

    parts = read_parts(shape.mesh, shape.size)
    return (shape, parts) if parts else None


def _for_collision(shape: Shape, parts: Parts | None) -> list[Shape]:
    shape = replace(shape, color=None)
    if parts is None:
        return [shape]
    from reacharm.robot.loading.meshes import collision_shapes

    return collision_shapes(shape, parts)


def _for_showing(shape: Shape, parts: Parts | None) -> list[Shape]:
    if parts is None:
        return [shape]
    from reacharm.robot.loading.meshes import visual_shapes

    return visual_shapes(shape, parts)
