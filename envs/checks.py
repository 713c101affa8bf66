"""Users' numbers, checked where they come in."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm


def finite_array(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    try:
        array = np.array(values, float, order="C")
    except TypeError, ValueError:
        raise InputError(f"The {name} must be numbers of shape {shape}, but got {values!r}.") from None
    if array.shape != shape:
        raise InputError(f"The {name} must have shape {shape}, but has shape {array.shape}.")
    if np.count_nonzero(np.isfinite(array)) < array.size:  # half the cost of `all` on a small array
        raise InputError(f"The {name} holds a NaN or an infinity; it must be finite.")
    return array


def checked_target(values: ArrayLike, size: int) -> Floats:
    """A point (3,), or a point and a quaternion (7,), which is brought to length 1."""
    target = finite_array(
        "target" if size == 3 else "target, a point and then a quaternion,", values, (size,)
    )
    if size > 3:
        length = np.linalg.norm(target[3:])
        if abs(length - 1) > 0.05:  # more than rounding, so these are likely angles or in the wrong place
            raise InputError(f"The target's quaternion x, y, z, w must have length 1, but has {length:.3g}.")
        target[3:] /= length
    return target


def per_joint[Value](name: str, values: Sequence[Value], arm: Arm) -> tuple[Value, ...]:
    """One value for each joint, from that or from one for all."""
    if len(values) not in (1, arm.joint_count):
        joints = ", ".join(arm.joint_names)
        raise InputError(f"{name} takes one value, or one for each of {joints}, but got {len(values)}.")
    return tuple(values) * (arm.joint_count // len(values))


def pose_within_limits(name: str, values: ArrayLike, arm: Arm) -> Floats:
    q = finite_array(name, values, (arm.joint_count,))
    # A simulated joint may rest slightly past its limit, and such a pose can be handed back.
    slack = 0.02 * (arm.upper - arm.lower)
    outside = ~arm.continuous & ((q < arm.lower - slack) | (q > arm.upper + slack))
    for joint in np.flatnonzero(outside):
        raise InputError(
            f"The {name} puts joint {arm.joint_names[joint]!r} at {q[joint]:g}, "
            f"outside its range of {arm.lower[joint]:g} to {arm.upper[joint]:g}."
        )
    return q
