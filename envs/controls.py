"""What an action from -1 to 1 means. A control knows no task. Every array has one row for each arm."""

import math
from typing import Any

import numpy as np

from reacharm.common.arrays import Floats, clip
from reacharm.common.errors import InputError
from reacharm.envs.config import TaskConfig
from reacharm.envs.limiter import Limiter
from reacharm.envs.measurement import Measurement
from reacharm.robot.arm import Arm
from reacharm.robot.simulator.motors import SERVO_LAG
from reacharm.robot.tool import Tool

SERVO_SPEED = 1.25
"""An action of 1 moves a servo's target at this many velocity scales."""
TABLE_CLEARANCE = 0.1
"""In sizes of the object. Fingers that are dragged over the table jam on it."""
TURN_SPEED = 2.0
"""Radians a second at which an action of 1 turns the tool."""


class Torque:
    """That part of each joint's effort limit. The other controls change what differs."""

    output = "torque"
    """The name of what `request` gives."""
    has_servos = False
    """Whether a command is targets for servos, and not torques."""
    moves_joints = True
    """Whether an action has a number for each joint, so that a policy must see them."""

    def __init__(self, arm: Arm, config: TaskConfig) -> None:
        assert config.scales is not None
        self.arm, self.period, self.scales = arm, config.period, config.scales
        self.action_size = arm.joint_count
        self.limiter = Limiter(arm, config) if config.is_limited else None

    def first_memory(self, q: Floats) -> Floats:
        """What it carries from step to step, for arms that have been at rest at q."""
        return np.zeros((len(q), 0)) if self.limiter is None else self.limiter.first_memory(q)

    def observe(self, now: Measurement, memory: Floats) -> dict[str, Floats]:
        """What a policy must know to use this control: here, what gravity and inertia depend on."""
        return {"sine": np.sin(now.q), "cosine": np.cos(now.q)}

    def request(self, action: Floats, now: Measurement, memory: Floats) -> tuple[Floats, Floats]:
        """The action in SI units, and the next memory. This much is plain arithmetic, and is exported."""
        return action * self.arm.effort, memory

    def command(self, request: Floats, now: Measurement) -> Floats:
        """Torques or servo targets (arms, joints), by the arm's model where that is needed."""
        return request

    def limit(self, command: Floats, memory: Floats) -> tuple[Floats, Floats]:
        """The command within the user's limits, where `request` could not see to that, and the memory."""
        return command, memory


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
        return q if self.limiter is None else super().first_memory(q)

    def observe(self, now: Measurement, memory: Floats) -> dict[str, Floats]:
        targets, last_step = memory[:, : self.action_size], memory[:, self.action_size :]
        blocks = super().observe(now, memory) | {"lead": 2 * (targets - now.q) / self._lead}
        return blocks if self.limiter is None else blocks | {"last_step": last_step / self._step}

    def request(self, action: Floats, now: Measurement, memory: Floats) -> tuple[Floats, Floats]:
        last = memory[:, : self.action_size]
        # Near its joint, so that a blocked or slow joint doesn't wind it up.
        targets = clip(last + action * self._step, now.q - self._lead, now.q + self._lead)
        if self.limiter is not None:
            return self.limiter.limit(targets - last, memory)
        targets = clip(targets, *self.arm.stops)
        return targets, targets


class Tip(Torque):
    """The grasp point's velocity, a turn about the vertical if the arm has one, and last a driven gripper.

    The tool points down, and stays in a box over the table's region. +1 opens the gripper and -1 closes it.
    """

    output, has_servos, moves_joints = "tip_command", True, False

    def __init__(self, arm: Arm, config: TaskConfig) -> None:
        super().__init__(arm, config)
        if (table := self.scales.tabletop) is None:
            raise InputError("control tip keeps the tool pointing at a table, and this task has none.")
        self._tool, size = Tool(arm, table), config.size
        self.action_size = 3 + table.turns + arm.grasps
        speed = config.tip_speed or table.usual_speed(size)
        self._units = np.array([speed] * 3 + [TURN_SPEED] * table.turns)
        self._middle = np.zeros(self.action_size)
        if arm.grasps and (gripper := arm.description.gripper):
            self._units = np.append(self._units, (gripper.open - gripper.closed) / 2)
            self._middle[-1] = (gripper.open + gripper.closed) / 2
        wide, high = table.side / 2 + 2 * size, max(table.side / 2, 2 * size) * arm.grasps + 2.5 * size
        center = np.array([*table.center, table.height])
        self._box = center + np.array([[-wide, -wide, 0.0], [wide, wide, high]])
        self._lowest = table.height + TABLE_CLEARANCE * size
        # A servo covers only part of the way to its target in one period.
        self._lead = self.period / -math.expm1(-self.period / SERVO_LAG)

    def observe(self, now: Measurement, memory: Floats) -> dict[str, Floats]:
        return {}

    def request(self, action: Floats, now: Measurement, memory: Floats) -> tuple[Floats, Floats]:
        return self._middle + self._units * within_disc(action), memory

    def describe(self) -> dict[str, Any]:
        """What `command` goes by, as JSON values, for one who does its work elsewhere."""
        parts = ["velocity_x", "velocity_y", "velocity_z"]
        parts += ["yaw_rate"] * self._tool.turns + ["gripper_target"] * self.arm.grasps
        return {"parts": parts, "lead": self._lead, "box": self._box.tolist(), "lowest": self._lowest}

    def action_for(self, shift: Floats, turn: Floats, gripper: Floats) -> Floats:
        """The action that shifts the tip (arms, 3) and turns it (arms,) so far, or as far as it can."""
        shift = shift / (self.period * self._units[:3])
        excess = np.maximum(np.hypot(shift[:, 0], shift[:, 1]), abs(shift[:, 2])).clip(1)
        turn = (turn / (self.period * TURN_SPEED)).clip(-1, 1)
        parts = [turn] * self._tool.turns + [gripper] * self.arm.grasps
        return np.column_stack([shift / excess[:, None], *parts])

    def command(self, request: Floats, now: Measurement) -> Floats:
        tool, point = self._tool, clip(now.tip + self._lead * request[:, :3], *self._box)
        point[:, 2] = np.maximum(point[:, 2], now.tip[:, 2] + self._lowest - tool.lowest_point(now.q))
        yaw = tool.yaw(now.q)
        if tool.turns:
            yaw = clip(yaw + self._lead * request[:, 3], *tool.yaw_range)
        move = tool.joint_targets(now.q, point, yaw) - now.q
        # If one joint cannot keep up, all slow down with it, so that the tip keeps its direction.
        targets = now.q + _in_proportion(move, self._lead * self.arm.speed)
        if self.arm.grasps:
            targets[:, -1] = request[:, -1]
        return np.asarray(targets)

    def limit(self, command: Floats, memory: Floats) -> tuple[Floats, Floats]:
        if (limiter := self.limiter) is None:
            return command, memory
        last, last_step = limiter.recall(memory)
        way, joints = command - last, slice(self.arm.joint_count - self.arm.grasps)
        # The gripper comes to rest at its target. The other joints are held back together, as above.
        step = np.sign(way) * limiter.braking(abs(way))
        change = _in_proportion(way[:, joints], limiter.longest[joints]) - last_step[:, joints]
        step[:, joints] = last_step[:, joints] + _in_proportion(change, limiter.sharpest[joints])
        return limiter.limit(step, memory)


def _in_proportion(values: Floats, most: Floats) -> Floats:
    """Each row cut by one factor, so that none of its values is over `most` (columns,)."""
    return np.asarray(values / (abs(values) / most).max(axis=1, keepdims=True).clip(1))


def within_disc(action: Floats) -> Floats:
    """With its first two numbers cut to a length of 1, so that no horizontal direction is the fastest."""
    level = action[:, :2]
    length = np.sqrt((level * level).sum(axis=1, keepdims=True))
    return np.concatenate([level / np.maximum(length, 1.0), action[:, 2:]], axis=1)


CONTROLS: dict[str | None, type[Torque]] = {
    "torque": Torque,
    "computed-torque": ComputedTorque,
    "position": Position,
    "tip": Tip,
}
