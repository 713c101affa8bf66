"""Between an arm and a policy: measurements become an observation, and an action becomes a command.

The env, `load_policy`, relabelling and export all go through here, so a policy sees the same numbers in
each. It steps no simulator. Every array has one row for each arm.
"""

from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from reacharm.common.arrays import Array, Floats
from reacharm.envs.config import LOOK_AHEAD, PERIOD, TaskConfig
from reacharm.envs.planning.guide import Guide
from reacharm.envs.scaling import fit_task
from reacharm.robot.arm import Arm
from reacharm.robot.mechanics.vectors import compiled

OBSERVATION_LIMIT = 5.0
SERVO_PACE = 1.25
"""An action of 1 moves a servo's target at this many times the cruising speed."""
FADING = 0.25
"""The newest step's share of the history's running means."""


class Measurement(NamedTuple):
    q: Floats
    qd: Floats
    tip: Floats
    tip_velocity: Floats


Steering = tuple[Floats, Floats]
"""What `Controller.steer` gives."""


class Controller:
    """What it must remember, its caller carries from step to step: a goal and a memory.

    A memory has blocks of one number for each joint. Under position control the first is the servos'
    targets. With `history`, the last four are the latest action, its running mean, the speed before that
    action, and its running mean: the torque that it took to move so tells of the unknown load.
    """

    def __init__(self, arm: Arm, config: TaskConfig, count: int = 1) -> None:
        self.arm = arm
        self.config = config = fit_task(config, arm)
        assert config.scales is not None
        self.scales = config.scales
        self.guided, self.has_servos = config.guidance == "ik", config.control == "position"
        self.memory_size = arm.joint_count * (self.has_servos + 4 * bool(config.history))
        self._speed, self._acceleration = np.array(self.scales.speed), np.array(self.scales.acceleration)
        self._lead = np.array(self.scales.lead or ())
        self._middle, self._half_range = (arm.upper + arm.lower) / 2, (arm.upper - arm.lower) / 2
        self._wraps = bool(arm.continuous.any())
        self.guide = guide = Guide(arm, config, count)
        self._goal_speeds = guide.speeds if guide.moving else None

        rest = np.zeros((1, arm.joint_count))
        blank = self.observe(self.measure(rest, rest), np.zeros((1, guide.size)), self.first_memory(rest))
        self.observation_space = Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, blank.shape[1:], np.float32)
        self.action_space = Box(-1.0, 1.0, (arm.joint_count,), np.float32)

    def first_memory(self, q: Floats) -> Floats:
        """The memory (arms, memory_size) of arms that have been at rest at q."""
        memory = np.zeros((len(q), self.memory_size))
        if self.has_servos:
            memory[:, : self.arm.joint_count] = q
        return memory

    def achieved_goal(self, now: Measurement) -> Floats:
        """The point goal that each arm has met exactly."""
        return np.concatenate([now.tip, now.q], axis=1)[:, : self.guide.size]

    def measure(self, q: Floats, qd: Floats) -> Measurement:
        return Measurement(q, qd, *self.arm.tip_state(q, qd))

    def steer(self, q: Floats, goal: Floats) -> Steering:
        """Each joint's time to go, and the course.

        A time to go is an error in seconds at cruising speed, which puts all joints on one scale. The course
        is the speeds, as parts of cruising speed, that go straight to the joint goal and slow down there.
        """
        time_to_go = self._difference(goal[:, self.guide.joints], q) / self._speed
        course = time_to_go / (abs(time_to_go).max(axis=1, keepdims=True) + LOOK_AHEAD)
        if self._goal_speeds is not None:
            course = course + goal[:, self._goal_speeds] / self._speed
        return time_to_go, course

    def observe(
        self, now: Measurement, goal: Floats, memory: Floats, steering: Steering | None = None
    ) -> Array:
        """Observations (arms, size), float32. An error comes at several scales, as a network cannot zoom.

        `steering` saves time for a caller who has it already.
        """
        speed = now.qd / self._speed
        parts = [self._difference(now.q, self._middle) / self._half_range, speed]
        if self.guided:
            parts += self._joint_features(steering or self.steer(now.q, goal), speed, goal)
        else:
            parts += self._tip_features(now, speed, goal)
        if self.config.control != "computed-torque" or not self.guided:
            parts += [np.sin(now.q), np.cos(now.q)]  # what gravity, inertia and the tip's place depend on
        if self.memory_size:
            parts += self._memory_features(now, speed, memory)
        observation = np.concatenate(parts, axis=1, dtype=np.float32)
        return np.minimum(np.maximum(observation, -OBSERVATION_LIMIT), OBSERVATION_LIMIT)

    def command(self, action: Floats, q: Floats, qd: Floats, memory: Floats) -> tuple[Floats, Floats]:
        """Torques or servo targets (arms, joints) for actions from -1 to 1, and the next memory."""
        if self.config.control == "torque":
            command = action * self.arm.effort
        elif self.has_servos:
            moved = memory[:, : self.arm.joint_count] + action * (SERVO_PACE * PERIOD * self._speed)
            # Near its joint, so that a blocked or slow joint doesn't wind it up.
            moved = np.minimum(np.maximum(moved, q - self._lead), q + self._lead)
            command = np.minimum(np.maximum(moved, self.arm.stops[0]), self.arm.stops[1])
        else:
            ahead = q + self.scales.prediction * qd
            command = self.arm.computed_torque(ahead, qd, action * self._acceleration, PERIOD)
        return command, self._next_memory(memory, action, command, qd) if self.memory_size else memory

    def _joint_features(self, steering: Steering, speed: Floats, goal: Floats) -> list[Floats]:
        error, course = steering
        fine = np.tanh(error / self.scales.fine_time)
        features = [error / self.scales.time, course, fine, np.tanh(3 * (course - speed))]
        if self._goal_speeds is not None:
            features.append(3 * goal[:, self._goal_speeds] / self._speed)
        return features

    def _tip_features(self, now: Measurement, speed: Floats, target: Floats) -> list[Floats]:
        # Seen from the first moving link, a reach looks the same whichever way that link has turned.
        far, near = self.scales.length, self.scales.fine_length
        pose = self.arm.body_poses(now.q)[:, 1]
        vectors = np.stack([target - pose[:, :3, 3], target - now.tip, now.tip_velocity], axis=1)
        place, error, velocity = (vectors @ pose[:, :3, :3]).swapaxes(0, 1)
        direction = error / (np.sqrt((error * error).sum(axis=1, keepdims=True)) + 6 * near)
        errors = [error / far, direction, np.tanh(error / near)]
        speeds = [velocity / (3 * far), np.tanh(2 * velocity / far), np.tanh(3 * speed)]
        return [*errors, *speeds, target / far, place / far]

    def _memory_features(self, now: Measurement, speed: Floats, memory: Floats) -> list[Floats]:
        blocks = self._blocks(memory)
        features = [2 * (blocks[0] - now.q) / self._lead] if self.has_servos else []
        if self.config.history:
            action, mean_action, speed_before, mean_speed = blocks[-4:]
            features += [action, 2 * mean_action, 4 * (speed - speed_before), 2 * (speed - mean_speed)]
        return features

    def _next_memory(self, memory: Floats, action: Floats, command: Floats, qd: Floats) -> Floats:
        blocks = [command] if self.has_servos else []
        if self.config.history:
            _, mean_action, _, mean_speed = self._blocks(memory)[-4:]
            for newest, mean in ((action, mean_action), (qd / self._speed, mean_speed)):
                blocks += [newest, mean + FADING * (newest - mean)]
        return np.concatenate(blocks, axis=1)

    def _blocks(self, memory: Floats) -> list[Floats]:
        joints = self.arm.joint_count
        return [memory[:, first : first + joints] for first in range(0, self.memory_size, joints)]

    def _difference(self, a: Floats, b: Floats) -> Floats:
        return self.arm.difference(a, b) if self._wraps else a - b


@compiled
def length_of(rows: Floats) -> Floats:
    """Each row's Euclidean length. Many times quicker than `np.linalg.norm` on small arrays."""
    squares = np.zeros(len(rows))
    for (row, _), value in np.ndenumerate(rows):
        squares[row] += value * value
    return np.sqrt(squares)
