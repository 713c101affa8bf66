"""What a controller can know of the world, and what the simulator knows besides. One row for each arm."""

from typing import NamedTuple

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.robot.arm import Arm


class Measurement(NamedTuple):
    q: Floats
    qd: Floats
    tip: Floats
    tip_velocity: Floats
    objects: Floats
    """(arms, objects, 7): each one's position, and its quaternion x, y, z, w."""
    object_velocity: Floats
    """(arms, objects, 3), as the mean over the last step."""


def measure(arm: Arm, q: Floats, qd: Floats, objects: Floats, object_velocity: Floats) -> Measurement:
    return Measurement(q, qd, *arm.tip_state(q, qd), objects, object_velocity)


def at_rest(arm: Arm, q: Floats, objects: Floats) -> Measurement:
    return measure(arm, q, np.zeros_like(q), objects, np.zeros_like(objects[..., :3]))


class Snapshot(NamedTuple):
    """All that happened in a step. None of it depends on the goal, so it can be scored against any."""

    now: Measurement
    action: Floats
    """From -1 to 1, in the base's frame."""
    torque_change: Floats
    """Since the step before, as a fraction of the effort limits, (arms, joints)."""
    contact: Flags
    """The arm touched what it must not, (arms,)."""
    touching: Flags
    """It touched this object, (arms, objects)."""
    gripped: Flags
    """Its fingers press on this object from both sides, (arms, objects)."""
    object_scales: Floats
    """Factors on the objects' sizes, which are 1 without domain randomisation, (arms, objects)."""
    memory: Floats
    """The controller's, at the moment `now`."""

    def pack(self) -> Floats:
        """As one array (arms, width)."""
        return np.concatenate([part.reshape(len(part), -1) for part in (*self.now, *self[1:])], axis=1)

    def unpack(self, rows: Array) -> Snapshot:
        """What `pack` gave `rows` for, if its parts are shaped as this one's are."""
        parts: list[Array] = []
        first, rows = 0, rows.astype(float)
        for like in (*self.now, *self[1:]):
            columns = rows[:, first : (first := first + like[0].size)]
            parts.append(columns.reshape(len(rows), *like.shape[1:]).astype(like.dtype, copy=False))
        return Snapshot(Measurement(*parts[: len(self.now)]), *parts[len(self.now) :])
