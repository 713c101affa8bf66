"""A mesh as a few convex hulls with few vertices, which is what makes collision checks fast."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError
from trimesh import Trimesh
from trimesh.convex import convex_hull
from trimesh.grouping import unique_rows
from trimesh.intersections import slice_faces_plane

from reacharm.common.arrays import Array, Floats

DIRECTIONS = 90
MAX_CUTS = 2
# A cut costs physics time, so it has to shrink the hulls to this share of their volume.
WORTHWHILE_SHRINK = 0.75
MIN_THICKNESS = 1e-4  # m
# For a finger or an object: a cut has to take this share off the volume of the whole hull.
MAX_SNUG_PIECES, SNUG_SAVING = 5, 0.05
SAMPLED_TRIANGLES = 1500


def convex_pieces(triangles: Floats, cuts: int = MAX_CUTS) -> list[Trimesh]:
    """Hulls that cover triangles (n, 3, 3). One hull would fill the hollow of a bent or forked part."""
    points, faces = shared_points(triangles)
    whole = _corners(points)
    best_volume, best_halves = WORTHWHILE_SHRINK * _volume(whole), None
    for coordinate in triangles.mean(axis=1).T if cuts else ():
        for share in (0.25, 0.5, 0.75):
            below = coordinate < coordinate.min() + share * np.ptp(coordinate)
            if below.any() and not below.all():
                halves = below, ~below
                used = (np.bincount(faces[half].ravel(), minlength=len(points)) > 0 for half in halves)
                volumes = [_volume(_corners(points[each])) for each in used]
                # A flat half is a face peeled off the solid, whose inside would be lost.
                if sum(volumes) < best_volume and min(volumes) > 0.02 * sum(volumes):
                    best_volume, best_halves = sum(volumes), halves
    if best_halves is not None:
        return [piece for half in best_halves for piece in convex_pieces(triangles[half], cuts - 1)]
    if not _volume(whole):
        whole = _corners(whole[:, None] + MIN_THICKNESS * np.vstack([np.zeros(3), np.eye(3)]))
    return [convex_hull(whole)]


def snug_pieces(triangles: Floats) -> list[Trimesh]:
    """Hulls that follow the hollows of triangles (n, 3, 3): planes cut wherever they remove the most air."""
    least = SNUG_SAVING * _volume(_corners(triangles))
    pieces = [(*_best_cut(triangles), triangles)]
    while len(pieces) < MAX_SNUG_PIECES and max(piece[0] for piece in pieces) > least > 0:
        pieces.sort(key=lambda piece: piece[0])
        _, axis, level, whole = pieces.pop()
        pieces += [(*_best_cut(half), half) for half in _halves(whole, axis, level)]
    return [convex_pieces(piece[-1], cuts=0)[0] for piece in pieces]


def _best_cut(triangles: Floats) -> tuple[float, int, float]:
    """The most volume that one cut takes off the hull, the axis across the cut, and its place on that."""
    if len(triangles) > SAMPLED_TRIANGLES:  # the largest span the shape, and a few of the rest mark its ends
        order = np.argsort(-np.ptp(triangles, axis=1).max(axis=1), kind="stable")
        half = SAMPLED_TRIANGLES // 2
        triangles = triangles[[*order[:half], *order[half :: len(order) // half]]]
    whole, cuts = _volume(_corners(triangles)), [(0.0, 0, 0.0)]
    for axis in range(3) if whole else ():
        for level in np.linspace(triangles[..., axis].min(), triangles[..., axis].max(), 12)[1:-1].tolist():
            volumes = [
                _volume(_corners(half)) if len(half) else 0 for half in _halves(triangles, axis, level)
            ]
            if min(volumes) > 0:
                cuts.append((whole - sum(volumes), axis, level))
    return max(cuts)


def _halves(triangles: Floats, axis: int, level: float) -> list[Floats]:
    points, normal = triangles.reshape(-1, 3), np.eye(3)[axis]
    faces = np.arange(len(points)).reshape(-1, 3)
    halves = (slice_faces_plane(points, faces, side * normal, level * normal) for side in (1, -1))  # type: ignore[no-untyped-call]
    return [vertices[kept] for vertices, kept, _ in halves]


def shared_points(triangles: Floats) -> tuple[Floats, Array]:
    """The distinct points (points, 3), of which there are six times fewer, and each triangle's three."""
    points = triangles.reshape(-1, 3)
    first, index = unique_rows(points, keep_order=True)  # type: ignore[no-untyped-call]
    return points[first], index.reshape(-1, 3)


def _corners(points: Floats) -> Floats:
    """The points that lie furthest out, along directions spread over a sphere and along the axes."""
    columns = np.ascontiguousarray(points.reshape(-1, 3).T)
    height = (np.arange(DIRECTIONS) + 0.5) * 2 / DIRECTIONS - 1
    angle, ring = np.arange(DIRECTIONS) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - height**2)
    spiral = np.stack([ring * np.cos(angle), ring * np.sin(angle), height], axis=1)
    # Dividing by the size spreads the points evenly over a long part too.
    directions = np.vstack([spiral, np.eye(3), -np.eye(3)]) / (np.ptp(columns, axis=1) + MIN_THICKNESS)
    return np.asarray(columns.T[np.unique([(direction @ columns).argmax() for direction in directions])])


def _volume(points: Floats) -> float:
    try:
        return float(ConvexHull(points).volume)
    except QhullError:  # flat
        return 0.0
