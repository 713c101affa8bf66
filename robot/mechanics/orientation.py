"""Orientations as quaternions (..., 4), in the order x, y, z, w that ROS, SciPy and PyBullet use."""

from typing import Any

import numpy as np

from reacharm.common.arrays import Floats


def to_matrix(quaternions: Floats) -> Floats:
    return np.asarray(_rotation().from_quat(quaternions).as_matrix())


def to_quaternion(matrices: Floats) -> Floats:
    rows = _rotation().from_matrix(matrices.reshape(-1, 3, 3)).as_quat(canonical=True)
    return np.asarray(rows).reshape(*matrices.shape[:-2], 4)


def rotated(quaternions: Floats, turns: Floats) -> Floats:
    """Each turned further by an axis times an angle (..., 3), in the world's frame."""
    rotation = _rotation().from_rotvec(turns.reshape(-1, 3)) * _rotation().from_quat(
        quaternions.reshape(-1, 4)
    )
    return np.asarray(rotation.as_quat()).reshape(quaternions.shape)


def angle_between(a: Floats, b: Floats) -> Floats:
    """Radians (...,), for quaternions of length 1."""
    return np.asarray(2 * np.arccos(np.minimum(abs((a * b).sum(axis=-1)), 1.0)))


def _rotation() -> Any:
    from scipy.spatial.transform import Rotation  # slow to import, and a point target never needs it

    return Rotation
