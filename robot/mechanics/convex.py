"""The distance between two convex shapes, by the algorithm of Gilbert, Johnson and Keerthi (GJK)."""

import math

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.mechanics.vectors import (
    Vector,
    add,
    compiled,
    cross,
    dot,
    multiply,
    multiply_transposed,
    scale,
    subtract,
    vector,
)

# A shape is the hull of some points, swept by a disc and then by a ball: a cylinder is two points and a disc.
CONVEX = np.dtype(
    [
        ("body", np.int64),
        ("points", np.int64, 2),  # its first row in an array of points in the body's frame, and its end
        ("disc", np.float64, 3),  # the disc's normal, as long as its radius
        ("ball", np.float64),
        ("center", np.float64, 3),  # with `radius`, a sphere that holds all of it
        ("radius", np.float64),
    ]
)
OVERLAP = -1.0
"""The distance given for shapes whose hulls overlap."""


@compiled
def distance(
    a: np.void, b: np.void, points: Floats, rotations: Floats, origins: Floats, enough: float
) -> float:
    """Metres between two shapes, or a lower bound of that which is over `enough`.

    It is the distance from the origin to the set of all differences a − b. GJK keeps a triangle of such
    differences, and swaps in the one that lies furthest towards the origin until none comes nearer.
    """
    nearest = subtract(_center(a, rotations, origins), _center(b, rotations, origins))
    length = math.sqrt(dot(nearest, nearest))
    if length - a["radius"] - b["radius"] > enough:
        return float(length - a["radius"] - b["radius"])
    first = second = third = nearest
    balls, at_least = a["ball"] + b["ball"], 0.0
    for _ in range(64):
        if length < 1e-9:
            break
        towards = scale(-1 / length, nearest)
        new = subtract(
            _support(a, points, rotations, origins, towards),
            _support(b, points, rotations, origins, scale(-1.0, towards)),
        )
        at_least = max(at_least, -dot(towards, new))
        if at_least - balls > enough or length - at_least < 1e-5:
            break
        before = length
        for one, other in ((first, second), (first, third), (second, third)):
            point = _nearest_on_triangle(new, one, other)
            if dot(point, point) < length**2:
                nearest, length, kept = point, math.sqrt(dot(point, point)), (one, other)
        if length == before:  # the triangles enclose the origin
            break
        first, (second, third) = new, kept
    return float(at_least - balls) if at_least > 0 else OVERLAP


@compiled
def _center(shape: np.void, rotations: Floats, origins: Floats) -> Vector:
    return add(vector(origins[shape["body"]]), multiply(rotations[shape["body"]], vector(shape["center"])))


@compiled
def _support(shape: np.void, points: Floats, rotations: Floats, origins: Floats, towards: Vector) -> Vector:
    """The shape's furthest point along a unit direction, leaving out its ball."""
    rotation = rotations[shape["body"]]
    towards = multiply_transposed(rotation, towards)
    furthest, point = -math.inf, (0.0, 0.0, 0.0)
    for row in range(shape["points"][0], shape["points"][1]):
        candidate = points[row, 0], points[row, 1], points[row, 2]
        if dot(candidate, towards) > furthest:
            furthest, point = dot(candidate, towards), candidate
    normal = vector(shape["disc"])
    radial = cross(normal, cross(towards, normal))
    if dot(radial, radial) > 1e-30:
        point = add(point, scale(math.sqrt(dot(normal, normal) / dot(radial, radial)), radial))
    return add(vector(origins[shape["body"]]), multiply(rotation, point))


@compiled
def _nearest_on_triangle(a: Vector, b: Vector, c: Vector) -> Vector:
    """Its point nearest the origin: inside it, or on one of the two edges from `a`."""
    normal = cross(subtract(b, a), subtract(c, a))
    sides = dot(cross(a, b), normal), dot(cross(b, c), normal), dot(cross(c, a), normal)
    if min(sides) > 0:
        return scale(dot(a, normal) / dot(normal, normal), normal)
    one, other = _nearest_on_edge(a, b), _nearest_on_edge(a, c)
    return one if dot(one, one) < dot(other, other) else other


@compiled
def _nearest_on_edge(a: Vector, b: Vector) -> Vector:
    edge = subtract(b, a)
    return add(a, scale(min(max(-dot(a, edge) / (dot(edge, edge) + 1e-30), 0.0), 1.0), edge))
