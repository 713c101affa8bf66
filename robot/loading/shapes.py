"""Giving every link that has a shape both something to collide with and something to show."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reacharm.common.errors import InputError
from reacharm.robot.description import Description, Shape
from reacharm.robot.loading.mesh_scales import MeshSize, mesh_factors
from reacharm.robot.loading.repairs import report

if TYPE_CHECKING:
    from reacharm.robot.loading.meshes import Parts

type Source = tuple[Shape, Parts | None]
"""A shape, and its triangles if it is a mesh."""


def prepare_shapes(
    robot: Description, why_missing: dict[Path, str], mesh_scale: float | None, jaws: Collection[str] = ()
) -> list[str]:
    """Convert the meshes, and return the links that are left with no shape because theirs are missing.

    The links in `jaws` get collision shapes that follow their hollows.
    """
    meshes = _read_meshes(robot, why_missing)
    sizes = {
        (name, _key(shape)): MeshSize(name, max(map(abs, shape.size)), _longest_side(meshes[_key(shape)]))
        for name, link in robot.links.items()
        for shape in link.collisions + link.visuals
        if _key(shape) in meshes
    }
    factors = mesh_factors(robot, set(sizes.values()), mesh_scale) if sizes else {}

    def usable(name: str, shapes: list[Shape]) -> Iterator[Source]:
        for shape in filter(_has_size, shapes):
            if shape.mesh is None:
                yield shape, None
            elif parts := meshes.get(_key(shape)):
                factor = factors.get(sizes[name, _key(shape)], 1.0)
                yield shape, {color: factor * part for color, part in parts.items()}

    empty, bare, no_collision, no_visual = [], [], [], []
    for name, link in robot.links.items():
        given = link.collisions + link.visuals
        collisions, visuals = list(usable(name, link.collisions)), list(usable(name, link.visuals))
        if not all(map(_has_size, given)):
            empty.append(name)
        if visuals and not collisions:
            no_collision.append(name)
        elif collisions and not visuals:
            no_visual.append(name)
        elif not visuals and any(map(_has_size, given)):
            bare.append(name)
        link.collisions = [
            part for source in collisions or visuals for part in _for_collision(*source, name in jaws)
        ]
        link.visuals = [part for source in visuals or collisions for part in _for_showing(*source)]
    report(robot, "Left out shapes with no size", empty)
    report(robot, "Used the visual shape for collisions, which had none or a missing mesh", no_collision)
    report(robot, "Drew the collision shape, as there was no visual or its mesh is missing", no_visual)
    return bare


def _has_size(shape: Shape) -> bool:
    sizes = np.abs(shape.size) if shape.mesh else shape.size  # a negative scale mirrors
    return all(0 < size < np.inf for size in sizes)


def _key(shape: Shape) -> Hashable:
    return shape.mesh, shape.size


def _longest_side(parts: Parts) -> float:
    return float(np.ptp(np.concatenate(list(parts.values())), axis=(0, 1)).max())


# The `meshes` module is slow to import, so these three bring it in only for a mesh that exists.


def _read_meshes(robot: Description, why_missing: dict[Path, str]) -> dict[Hashable, Parts]:
    """Those that can be used. The others are reported, with the reason."""
    shapes = {_key(shape): shape for link in robot.links.values() for shape in link.collisions + link.visuals}
    meshes, failures = {}, defaultdict(list)
    for key, shape in shapes.items():
        if shape.mesh in why_missing:
            failures[why_missing[shape.mesh]].append(shape.mesh.name)
        elif shape.mesh and _has_size(shape):
            from reacharm.robot.loading.meshes import read_parts

            try:
                meshes[key] = read_parts(shape.mesh, shape.size)
            except InputError as error:
                failures[str(error)].append(shape.mesh.name)
    for reason, files in failures.items():
        report(robot, f"Did without meshes ({reason})", files)
    return meshes


def _for_collision(shape: Shape, parts: Parts | None, snug: bool) -> list[Shape]:
    shape = replace(shape, color=None)
    if parts is None:
        return [shape]
    from reacharm.robot.loading.meshes import collision_shapes

    return collision_shapes(shape, parts, snug)


def _for_showing(shape: Shape, parts: Parts | None) -> list[Shape]:
    if parts is None:
        return [shape]
    from reacharm.robot.loading.meshes import visual_shapes

    return visual_shapes(shape, parts)
