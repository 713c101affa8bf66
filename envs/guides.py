"""From a target to a goal, which is all that the controller knows of where to go.

A goal is one row of numbers: the target, then under `ik` guidance the joint goal, then whatever else its
guide must remember. Every guide is deterministic.
"""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.envs.config import PERIOD, TaskConfig
from reacharm.envs.joint_goals import JointGoals
from reacharm.envs.routes import VIAS, Routes
from reacharm.robot.simulator import Simulator


class Guide:
    """For a target that stands still, with a straight way there."""

    changes = False
    """Whether a goal must be passed through `advance` at every step."""

    def __init__(self, simulator: Simulator, config: TaskConfig) -> None:
        assert config.scales is not None
        self._simulator, self._arm, self._config = simulator, simulator.arm, config
        self._speed = np.array(config.scales.speed)
        self.joint_goals = JointGoals(simulator, self._speed, config.tolerance)
        self.size = config.target_size + (config.guidance == "ik") * self._arm.joint_count
        self.target, self.joints = slice(config.target_size), slice(config.target_size, self.size)

    def first(self, q: Floats, target: Floats, known_reachable: bool = False) -> Floats:
        """One arm's goal (size,), from its pose (joints,). Refuses a target out of reach."""
        if known_reachable and self.size == len(target):
            return target
        return np.concatenate([target, self.joint_goals.find(q, target, known_reachable)])[: self.size]

    def advance(self, goal: Floats, q: Floats, target: Floats, known_reachable: bool = False) -> Floats:
        """One arm's goal a step later."""
        same = target.tolist() == goal[self.target].tolist()
        return goal if same else self.first(q, target, known_reachable)


class RouteGuide(Guide):
    """Round obstacles. The joint goal is the next corner of a route, and the later corners follow it."""

    changes = True
    _ARRIVED = 0.03
    """Seconds from a corner, at cruising speed, at which the arm turns to the next."""

    def __init__(self, simulator: Simulator, config: TaskConfig) -> None:
        super().__init__(simulator, config)
        self._routes = Routes(simulator, self.joint_goals, self._speed)
        self.size += VIAS * self._arm.joint_count

    def first(self, q: Floats, target: Floats, known_reachable: bool = False) -> Floats:
        return np.concatenate([target, *self._routes.find(q, target, known_reachable)])

    def advance(self, goal: Floats, q: Floats, target: Floats, known_reachable: bool = False) -> Floats:
        goal = super().advance(goal, q, target, known_reachable)
        if abs(self._arm.difference(goal[self.joints], q) / self._speed).max() > self._ARRIVED:
            return goal
        return np.concatenate([target, goal[self.joints.stop :], goal[-len(q) :]])


class FollowingGuide(Guide):
    """After a target that moves. The joint goal's speeds and the target's velocity follow the joint goal.

    Both come from the step before, so the target is still only ever given as a point.
    """

    changes = True
    JUMP = 4
    """A target that moves this many times faster than it should is a new one."""

    def __init__(self, simulator: Simulator, config: TaskConfig) -> None:
        super().__init__(simulator, config)
        self.speeds = slice(self.size, self.size + self._arm.joint_count)
        self.size = self.speeds.stop + 3
        self.velocity = slice(self.speeds.stop, self.size)

    def first(self, q: Floats, target: Floats, known_reachable: bool = False) -> Floats:
        joint_goal = self.joint_goals.find_with_room(q, target, known_reachable)
        return np.concatenate([target, joint_goal, np.zeros(len(q) + 3)])

    def advance(self, goal: Floats, q: Floats, target: Floats, known_reachable: bool = False) -> Floats:
        velocity, before = (target - goal[self.target]) / PERIOD, goal[self.joints]
        poses, misses = self._arm.inverse_kinematics(target, before[None], range_fraction=0.99)
        jumped = np.linalg.norm(velocity) > self.JUMP * (self._config.target_speed or 0)
        if jumped or misses[0] > self._config.tolerance or self._simulator.collides(poses):
            return self.first(q, target, known_reachable)
        # Near a singularity the joint goal can leap.
        speeds = ((poses[0] - before) / PERIOD).clip(-self._speed, self._speed)
        return np.concatenate([target, poses[0], speeds, velocity])


def guide_for(simulator: Simulator, config: TaskConfig) -> Guide:
    if config.goal == "moving":
        return FollowingGuide(simulator, config)
    return (RouteGuide if config.obstacles and config.guidance == "ik" else Guide)(simulator, config)
