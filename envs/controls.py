"""What an action from -1 to 1 means. A control knows no task. Every array has one row for each arm."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.envs.config import TaskConfig
from reacharm.envs.measurement import Measurement
from reacharm.robot.arm import Arm

SERVO_SPEED = 1.25
"""An action of 1 moves a servo's target at this many velocity scales."""


class Torque:
    """That part of each joint's effort limit. The other controls change what differs."""

    output = "torque"
    """The name of what `request` gives."""
    has_servos = False
    """Whether a command is targets for servos, and not torques."""

    def __init__(self, arm: Arm, config: TaskConfig) -> None:
        assert config.scales is not None
        self.arm, self.period, self.scales = arm, config.period, config.scales
        self.action_size = arm.joint_count

    def first_memory(self, q: Floats) -> Floats:
        """What it carries from step to step, for arms that have been at rest at q."""
        return np.zeros((len(q), 0))

    def observe(self, now: Measurement, memory: Floats) -> dict[str, Floats]:
        """What a policy must know to use this control: here, what gravity and inertia depend on."""
        return {"sine": np.sin(now.q), "cosine": np.cos(now.q)}

    def request(self, action: Floats, now: Measurement, memory: Floats) -> tuple[Floats, Floats]:
        """The action in SI units, and the next memory. This much is plain arithmetic, and is exported."""
        return action * self.arm.effort, memory

    def command(self, request: Floats, now: Measurement) -> Floats:
        """Torques or servo targets (arms, joints), by the arm's model where that is needed."""
        return request


class ComputedTorque(Torque):
    """Joint accelerations, which the equations of motion turn into torques."""

    output = "acceleration"

    def __init__(self, arm: Arm, config: TaskConfig) -> None:
        super().__init__(arm, config)
        self._acceleration = np.array(self.scales.acceleration)

    def observe(self, now: Measurement, memory: Floats) -> dict[str, Floats]:
        return {}

    def request(self, action: Floats, now: Measurement, memory: Floats) -> tuple[Floats, Floats]:
        return action * self._acceleration, memory

    def command(self, request: Floats, now: Measurement) -> Floats:
        return self.arm.computed_torque(now.q + self.scales.prediction * now.qd, now.qd, request, self.period)


class Position(Torque):
    """A step in each servo's target. It remembers the targets."""

    output, has_servos = "joint_targets", True

    def __init__(self, arm: Arm, config: TaskConfig) -> None:
        super().__init__(arm, config)
        self._step = SERVO_SPEED * self.period * np.array(self.scales.speed)
        self._lead = np.array(self.scales.lead)

    def first_memory(self, q: Floats) -> Floats:
        return q

    def observe(self, now: Measurement, memory: Floats) -> dict[str, Floats]:
        return super().observe(now, memory) | {"lead": 2 * (memory - now.q) / self._lead}

    def request(self, action: Floats, now: Measurement, memory: Floats) -> tuple[Floats, Floats]:
        # Near its joint, so that a blocked or slow joint doesn't wind it up.
        targets = clip(memory + action * self._step, now.q - self._lead, now.q + self._lead)
        targets = clip(targets, *self.arm.stops)
        return targets, targets


def clip(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """Quicker than `np.clip` on small arrays."""
    return np.minimum(np.maximum(values, low), high)


CONTROLS: dict[str | None, type[Torque]] = {
    "torque": Torque,
    "computed-torque": ComputedTorque,
    "position": Position,
}
