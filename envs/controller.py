"""Between an arm and a policy: measurements become an observation, and an action becomes a torque.

The env, `load_policy` and relabelling all go through here, so a policy sees the same numbers in each.
It steps no simulator. Every array has one row for each arm.
"""

from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from reacharm.common.arrays import Array, Floats
from reacharm.envs.config import PERIOD, TaskConfig
from reacharm.envs.joint_goals import JointGoals
from reacharm.envs.scaling import fit_task
from reacharm.robot.arm import Arm
from reacharm.robot.simulator import Simulator
from reacharm.robot.vectors import compiled

OBSERVATION_LIMIT = 5.0
LOOK_AHEAD = 0.06
"""Seconds. An arm that is this far from its goal, at its present speed, is on time to stop there."""


class Measurement(NamedTuple):
    q: Floats
    qd: Floats
    tip: Floats
    tip_velocity: Floats


class Controller:
    """A goal is the target (3 numbers), followed under `ik` guidance by the joint goal."""

    def __init__(self, arm: Arm, config: TaskConfig) -> None:
        self.arm = arm
        self.config = config = fit_task(config, arm)
        assert config.scales is not None
        self.scales = config.scales
        self.guided = config.guidance == "ik"
        self.goal_size = 3 + self.guided * arm.joint_count
        self._speed, self._acceleration = np.array(self.scales.speed), np.array(self.scales.acceleration)
        self._middle, self._half_range = (arm.upper + arm.lower) / 2, (arm.upper - arm.lower) / 2
        self._wraps = bool(arm.continuous.any())
        self.simulator = Simulator(arm, PERIOD)
        self.joint_goals = JointGoals(self.simulator, self._speed, config.tolerance)

        rest = np.zeros((1, arm.joint_count))
        size = self.observe(self.measure(rest, rest), np.zeros((1, self.goal_size))).shape[1]
        self.observation_space = Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (size,), np.float32)
        self.action_space = Box(-1.0, 1.0, (arm.joint_count,), np.float32)

    def goal_for(self, q: Floats, target: Floats, known_reachable: bool = False) -> Floats:
        """One arm's goal (goal_size,), from its pose (joints,). Refuses a target (3,) out of reach."""
        if known_reachable and not self.guided:
            return target
        return np.concatenate([target, self.joint_goals.find(q, target, known_reachable)])[: self.goal_size]

    def achieved_goal(self, now: Measurement) -> Floats:
        """The goal that each arm has met exactly."""
        return np.concatenate([now.tip, now.q], axis=1)[:, : self.goal_size]

    def measure(self, q: Floats, qd: Floats) -> Measurement:
        return Measurement(q, qd, *self.arm.tip_state(q, qd))

    def time_to_go(self, q: Floats, goal: Floats) -> Floats:
        """Each joint's error, in seconds at its cruising speed, which puts all joints on one scale."""
        time: Floats = self._difference(goal[:, 3:], q) / self._speed
        return time

    def observe(self, now: Measurement, goal: Floats) -> Array:
        """Observations (arms, size), float32. An error comes at several scales, as a network cannot zoom."""
        speed = now.qd / self._speed
        parts = [self._difference(now.q, self._middle) / self._half_range, speed]
        parts += (
            self._joint_features(now, speed, goal) if self.guided else self._tip_features(now, speed, goal)
        )
        if self.config.control == "torque" or not self.guided:
            parts += [np.sin(now.q), np.cos(now.q)]  # what gravity, inertia and the tip's place depend on
        observation = np.concatenate(parts, axis=1, dtype=np.float32)
        return np.minimum(np.maximum(observation, -OBSERVATION_LIMIT), OBSERVATION_LIMIT)

    def command(self, action: Floats, q: Floats, qd: Floats) -> Floats:
        """Torques (arms, joints) for actions from -1 to 1."""
        if self.config.control == "torque":
            return np.asarray(action * self.arm.effort)
        return self.arm.computed_torque(q, qd, action * self._acceleration, PERIOD)

    def close(self) -> None:
        self.simulator.close()

    def _joint_features(self, now: Measurement, speed: Floats, goal: Floats) -> list[Floats]:
        error = self.time_to_go(now.q, goal)
        course = straight_course(error)
        fine = np.tanh(error / self.scales.fine_time)
        return [error / self.scales.time, course, fine, np.tanh(3 * (course - speed))]

    def _tip_features(self, now: Measurement, speed: Floats, target: Floats) -> list[Floats]:
        # Seen from the first moving link, a reach looks the same whichever way that link has turned.
        far, near = self.scales.length, self.scales.fine_length
        pose = self.arm.body_poses(now.q)[:, 1]
        vectors = np.stack([target - pose[:, :3, 3], target - now.tip, now.tip_velocity], axis=1)
        place, error, velocity = (vectors @ pose[:, :3, :3]).swapaxes(0, 1)
        direction = error / (length_of(error)[:, None] + 6 * near)
        errors = [error / far, direction, np.tanh(error / near)]
        speeds = [velocity / (3 * far), np.tanh(2 * velocity / far), np.tanh(3 * speed)]
        return [*errors, *speeds, target / far, place / far]

    def _difference(self, a: Floats, b: Floats) -> Floats:
        return self.arm.difference(a, b) if self._wraps else a - b


@compiled
def length_of(rows: Floats) -> Floats:
    """Each row's Euclidean length. Many times quicker than `np.linalg.norm` on small arrays."""
    squares = np.zeros(len(rows))
    for (row, _), value in np.ndenumerate(rows):
        squares[row] += value * value
    return np.sqrt(squares)


def straight_course(time_to_go: Floats) -> Floats:
    """Joint speeds, as parts of cruising speed, that go straight to the joint goal and slow down there."""
    return np.asarray(time_to_go / (abs(time_to_go).max(axis=1, keepdims=True) + LOOK_AHEAD))
