"""Parts of an observation for tasks with objects. They are plain arithmetic, so that they can be exported."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.envs.tasks.task import Blocks

_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)
"""A vector times this is its cross product with each axis."""


def at_scales(name: str, vectors: Floats, unit: float, *finer: float) -> Blocks:
    """Vectors (arms, 3) in `unit`, and at each finer scale, where only the direction of a long one shows.

    The block NAME_xy holds their horizontal parts, and NAME_z their heights.
    """
    level, height = vectors[:, :2], vectors[:, 2:]
    if not finer:
        return {f"{name}_xy": level / unit, f"{name}_z": height / unit}
    squared = (level * level).sum(axis=1, keepdims=True)
    levels = [level / unit, *(level / np.sqrt(squared + scale**2) for scale in finer)]
    heights = [height / unit, *(np.tanh(height / scale) for scale in finer)]
    return {f"{name}_xy": np.concatenate(levels, axis=1), f"{name}_z": np.concatenate(heights, axis=1)}


def direction_of(vectors: Floats) -> Floats:
    """Horizontal vectors (arms, 2) at a length of 1. One of no length points along x."""
    vectors = vectors + np.array([1e-9, 0.0])
    unit: Floats = vectors / np.sqrt((vectors * vectors).sum(axis=1, keepdims=True))
    return unit


def object_axes(quaternions: Floats) -> Floats:
    """(arms, 3, 3), whose rows are each object's x, y and z axes, for quaternions (arms, 4)."""
    vector, scalar = quaternions[:, :3], quaternions[:, 3:, None]
    crossed = (vector @ _CROSS).reshape(-1, 3, 3)
    return (2 * scalar * scalar - 1) * np.eye(3) + 2 * (
        vector[:, :, None] * vector[:, None] + scalar * crossed
    )


def yaw_features(axes: Floats, direction: Floats, is_square: bool) -> Floats:
    """How objects with these `axes` are turned from a horizontal `direction` (arms, 2).

    It is the cosine and sine of four times the angle, which is the same for each of a cube's faces. For an
    object that is not square, those of twice the angle of its x axis follow.
    """
    along = axes[:, :, 0] * direction[:, :1] + axes[:, :, 1] * direction[:, 1:]
    across = axes[:, :, 1] * direction[:, :1] - axes[:, :, 0] * direction[:, 1:]
    cosine, sine = along * along - across * across, 2 * along * across
    fourfold = [(cosine * cosine - sine * sine) / 2, cosine * sine]
    parts = [part.sum(axis=1, keepdims=True) for part in fourfold]
    return np.concatenate(parts if is_square else [*parts, cosine[:, :1], sine[:, :1]], axis=1)
