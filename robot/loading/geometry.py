"""Measuring shapes. trimesh is slow to import, so only a mesh brings it in."""

from itertools import product

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.description import Shape


def outline(shapes: list[Shape]) -> Floats:
    """Points (n, 3) in the link's frame whose convex hull is, nearly, that of the shapes."""
    points = [_own_outline(shape) @ shape.origin[:3, :3].T + shape.origin[:3, 3] for shape in shapes]
    return np.concatenate([np.empty((0, 3)), *points])


def lowest_point(shape: Shape) -> float:
    """The least z in the link's frame. Exact for round shapes too."""
    height, tilt = shape.origin[2, 3], shape.origin[2, :3]
    if shape.kind == "sphere":
        return float(height - shape.size[0])
    if shape.kind == "cylinder":
        return float(height - shape.size[0] * np.hypot(*tilt[:2]) - shape.size[1] / 2 * abs(tilt[2]))
    return float(outline([shape])[:, 2].min())


def solid(shapes: list[Shape]) -> tuple[float, Floats, Floats]:
    """The shapes' volume, its centre (3,), and the inertia (3, 3) about that of one kilogram filling it."""
    volumes, centers, spreads = [], [], []
    for shape in shapes:
        volume, center, spread = _own_solid(shape)
        rotation = shape.origin[:3, :3]
        volumes.append(volume)
        centers.append(rotation @ center + shape.origin[:3, 3])
        spreads.append(rotation @ spread @ rotation.T)
    center = np.average(centers, axis=0, weights=volumes)
    shifts = [np.outer(part - center, part - center) for part in centers]
    spread = np.average(np.add(spreads, shifts), axis=0, weights=volumes)
    return sum(volumes), center, np.trace(spread) * np.eye(3) - spread


def _own_outline(shape: Shape) -> Floats:
    if shape.mesh is not None:
        from reacharm.robot.loading.meshes import read_prepared

        return np.asarray(read_prepared(shape.mesh).vertices)
    if shape.kind == "box":
        return np.array(list(product(*((-side / 2, side / 2) for side in shape.size))))
    if shape.kind == "sphere":
        directions = np.array([point for point in product((-1, 0, 1), repeat=3) if any(point)])
        return np.asarray(shape.size[0] * directions / np.linalg.norm(directions, axis=1, keepdims=True))
    radius, length = shape.size
    rim = product(np.arange(16) * np.pi / 8, (-length / 2, length / 2))
    return np.array([(radius * np.cos(angle), radius * np.sin(angle), z) for angle, z in rim])


def _own_solid(shape: Shape) -> tuple[float, Floats, Floats]:
    """Volume, centre, and the covariance (3, 3) of a point drawn evenly from the inside."""
    if shape.mesh is not None:
        from reacharm.robot.loading.meshes import read_prepared

        hull = read_prepared(shape.mesh)
        inertia = hull.moment_inertia / hull.volume
        return float(hull.volume), hull.center_mass, np.trace(inertia) / 2 * np.eye(3) - inertia
    if shape.kind == "box":
        return float(np.prod(shape.size)), np.zeros(3), np.diag(np.square(shape.size) / 12)
    radius = shape.size[0]
    if shape.kind == "sphere":
        return 4 / 3 * np.pi * radius**3, np.zeros(3), radius**2 / 5 * np.eye(3)
    length = shape.size[1]
    return np.pi * radius**2 * length, np.zeros(3), np.diag([radius**2 / 4, radius**2 / 4, length**2 / 12])
