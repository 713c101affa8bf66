"""Users' numbers, checked where they come in."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reacharm.common.arrays import Flags, Floats
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm
from reacharm.robot.tabletop import Tabletop

_MOST_TURNS = 1e5
_MOST_OVERSPEED = 15  # an impact can fling a light wrist to a dozen times its limit
_MOST_METRES = 1e3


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


def checked_target(values: ArrayLike, size: int, name: str = "target") -> Floats:
    """A point (3,), or a point and a quaternion (7,), which is brought to length 1."""
    target = finite_array(name if size == 3 else f"{name}, a point and then a quaternion,", values, (size,))
    if abs(target).max() > _MOST_METRES:
        raise InputError(f"The {name} is {abs(target).max():g} m away, out of any arm's reach. Give metres.")
    if size > 3:
        length = np.linalg.norm(target[3:])
        if abs(length - 1) > 0.05:  # more than rounding, so these are likely angles or in the wrong place
            raise InputError(f"The {name}'s quaternion x, y, z, w must have length 1, but has {length:.3g}.")
        target[3:] /= length
    return target


def per_joint[Value](name: str, values: Sequence[Value], arm: Arm) -> tuple[Value, ...]:
    """One value for each joint, from that or from one for all."""
    if len(values) not in (1, arm.joint_count):
        joints = ", ".join(arm.joint_names)
        raise InputError(f"{name} takes one value, or one for each of {joints}, but got {len(values)}.")
    return tuple(values) * (arm.joint_count // len(values))


def within_limits(name: str, values: ArrayLike, arm: Arm, slack: float = 0.02) -> Floats:
    """A configuration (joints,). A joint may rest past its limit by `slack` times its range."""
    q = finite_array(name, values, (arm.joint_count,))

    def outside(positions: Floats) -> Flags:
        reach = (0.5 + slack) * (arm.upper - arm.lower) + _MOST_TURNS * 2 * np.pi * arm.continuous
        return np.asarray(abs(positions - (arm.lower + arm.upper) / 2) > reach)

    for joint in outside(q).nonzero()[0]:
        unit = "servo ticks" if (q == q.round()).all() and abs(q).max() > 360 else "another unit"
        if not outside(q * np.where(arm.prismatic, 1e-3, np.pi / 180)).any():
            unit = "millimetres" if arm.prismatic[joint] else "degrees"
        raise InputError(
            f"The {name} puts joint {arm.joint_names[joint]!r} at {q[joint]:g}, outside its range of "
            f"{arm.lower[joint]:g} to {arm.upper[joint]:g}. Is it in {unit}? Give radians or metres."
        )
    return q


def plausible_speeds(name: str, values: ArrayLike, arm: Arm) -> Floats:
    qd = finite_array(name, values, (arm.joint_count,))
    for joint in (abs(qd) > _MOST_OVERSPEED * arm.speed).nonzero()[0]:
        raise InputError(
            f"The {name} moves joint {arm.joint_names[joint]!r} at {qd[joint]:g}, far over its limit of "
            f"{arm.speed[joint]:g}. Is it in degrees or servo ticks? Give radians, or metres, a second."
        )
    return qd


def checked_objects(values: Any, count: int) -> Floats:
    """Poses (count, 7): each a position and then a quaternion. One object's may come as a single row."""
    if values is None and count:
        raise InputError(f"This task needs objects: a position and a quaternion for each of its {count}.")
    if values is None:
        return np.zeros((0, 7))
    if count == 1 and isinstance(values, Sized) and len(values) == 7:
        values = [values]
    poses = finite_array("objects", values, (count, 7))
    return np.array([checked_target(pose, 7, "object") for pose in poses]).reshape(count, 7)


def check_over_table(name: str, point: Floats, table: Tabletop, reach: float) -> None:
    """Refuse a point (3,) that is beside or under the table, or far above it."""
    (low_x, low_y), (high_x, high_y) = table.edges
    x, y, z = point.tolist()
    if low_x <= x <= high_x and low_y <= y <= high_y and table.height <= z <= table.height + 2 * reach:
        return
    is_far = max(abs(x), abs(y), abs(z)) > 5 * reach
    advice = "Is it in millimetres? Give metres" if is_far else "Give it"
    height = round(table.height, 3) + 0.0
    raise InputError(
        f"The {name} at {x:.4g} {y:.4g} {z:.4g} is off the table, which spans x {low_x:g} to {high_x:g} and "
        f"y {low_y:g} to {high_y:g} at a height of {height:g}. {advice} in the frame of the arm's base."
    )
