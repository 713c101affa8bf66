"""Contact between bodies as they are drawn, hollows and all. PyBullet knows only their convex hulls."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.robot.arm import Arm
from reacharm.robot.rendering.surfaces import surface_of

_FEW_PAIRS = 2000


def surfaces_meet(arm: Arm, pair: tuple[str, str], configurations: Floats) -> bool:
    """Whether the two bodies' visual shapes cross in any of `configurations` (n, joints)."""
    bodies = arm.bodies.links
    a, b = (np.concatenate([surface_of(s).mesh().triangles for s in bodies[name].visuals]) for name in pair)
    first, second = (arm.body_poses(configurations)[:, list(bodies).index(name)] for name in pair)
    return any(triangles_cross(a, b @ pose[:3, :3].T + pose[:3, 3]) for pose in np.linalg.inv(first) @ second)


def triangles_cross(a: Floats, b: Floats) -> bool:
    """Whether any of the triangles `a` (n, 3, 3) crosses any of `b`. It halves them until few are near."""
    a = _near(a, b)
    b = _near(b, a) if len(a) else a
    if len(a) * len(b) <= _FEW_PAIRS:
        return _an_edge_pierces(a, b) or _an_edge_pierces(b, a)
    many, few = (a, b) if len(a) > len(b) else (b, a)
    centres = many.mean(axis=1)
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()])
    return any(triangles_cross(many[half], few) for half in np.array_split(order, 2))


def _near(triangles: Floats, others: Floats) -> Floats:
    """Those whose box overlaps the box round all the others."""
    low, high = others.min(axis=(0, 1)), others.max(axis=(0, 1))
    return np.asarray(
        triangles[((triangles.max(axis=1) >= low) & (triangles.min(axis=1) <= high)).all(axis=1)]
    )


def _an_edge_pierces(a: Floats, b: Floats) -> bool:
    """By Cramer's rule, where each edge of `a` meets the plane of each of `b`."""
    edges = (np.roll(a, 1, axis=1) - a).reshape(-1, 1, 3)
    starts, u, v = a.reshape(-1, 1, 3) - b[:, 0], b[:, 1] - b[:, 0], b[:, 2] - b[:, 0]
    normals, moments = np.cross(u, v), np.cross(starts, edges)
    with np.errstate(divide="ignore", invalid="ignore"):  # a parallel edge gives NaN or infinity, and misses
        shares = np.array([np.vecdot(starts, normals), np.vecdot(moments, v), -np.vecdot(moments, u)])
        along, first, second = shares / -np.vecdot(edges, normals)
        return bool(
            ((along >= 0) & (along <= 1) & (first >= 0) & (second >= 0) & (first + second <= 1)).any()
        )
