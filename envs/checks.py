"""Users' numbers, checked where they come in."""

import numpy as np
from numpy.typing import ArrayLike

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm


def finite_array(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    try:
        array = np.array(values, float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"The {name} must be numbers of shape {shape}, but got {values!r}.") from None
    if array.shape != shape:
        raise InputError(f"The {name} must have shape {shape}, but has shape {array.shape}.")
    if np.count_nonzero(np.isfinite(array)) < array.size:  # half the cost of `all` on a small array
        raise InputError(f"The {name} holds a NaN or an infinity; it must be finite.")
    return array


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
