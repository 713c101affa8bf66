"""What a real servo does to its target and its reading: resolution, dead band and backlash."""

from typing import TYPE_CHECKING

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.robot.arm import Arm

if TYPE_CHECKING:
    from reacharm.envs.randomization import Vary

SERVO_ERRORS = ("resolution", "dead_band", "backlash")


class ServoErrors:
    """Each joint has its own, for an episode. Arrays are (arms, joints)."""

    def __init__(self, arm: Arm, vary: Vary, period: float, count: int) -> None:
        self._radian, self._period = arm.radian, period
        self._ranges = {name: getattr(vary, name) or (0.0, 0.0) for name in SERVO_ERRORS}
        self.state: dict[str, Array] = {
            name: np.zeros((count, arm.joint_count)) for name in (*SERVO_ERRORS, "geared_target")
        }

    def restart(self, index: int, q: Floats | float, random: np.random.Generator) -> None:
        """The gears begin in the middle of their play."""
        for name, (low, high) in self._ranges.items():
            self.state[name][index] = self._radian * random.uniform(low, high, len(self._radian))
        self.state["geared_target"][index] = q

    def followed(self, targets: Floats, q: Floats) -> Floats:
        """Where the joints at q are really pulled to, in a step with these `targets`."""
        geared, play, band = self.state["geared_target"], self.state["backlash"] / 2, self.state["dead_band"]
        targets = _in_steps(targets, self.state["resolution"])
        # After a reversal, the motor crosses all of the play before the joint follows.
        geared[:] = geared.clip(targets - play, targets + play)
        return np.asarray(geared - (geared - q).clip(-band, band))

    def read(self, q: Floats, qd: Floats) -> tuple[Floats, Floats]:
        """In whole ticks, and whole ticks a step."""
        tick = self.state["resolution"]
        return _in_steps(q, tick), _in_steps(qd, tick / self._period)


def _in_steps(values: Floats, step: Floats) -> Floats:
    """The nearest multiples of `step`, where that is not zero."""
    return np.where(step > 0, step * np.rint(values / np.where(step > 0, step, 1.0)), values)
