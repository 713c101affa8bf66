"""From a target to a goal, which is all that the controller knows of where to go.

A goal is one row of numbers: the target, then under `ik` guidance the joint goal, and for a moving target
the joint goal's speeds and the target's velocity. The joint goal runs ahead of the arm along its route.
"""

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.envs.config import TaskConfig
from reacharm.envs.planning.joint_goals import JointGoals
from reacharm.envs.planning.routes import MAX_CORNERS, SECTIONS, Planner
from reacharm.robot.arm import Arm
from reacharm.robot.scene import Scene

JUMP = 4
"""A target that moves this many times faster than it should is a new one."""
_FIRST_SPEED = 0.3
# Accelerations, in velocity scales a second. An arm that manages the first needs no ramp.
_BRISK, AT_ONCE = 6.0, 1e9
_AT_CORNER = 0.015
"""Seconds of travel from a corner at which the arm turns to the next."""


class Guide:
    """Keeps the goals and routes of `count` arms. It is deterministic."""

    def __init__(
        self, arm: Arm, config: TaskConfig, scene: Scene, target_size: int, moving: bool, count: int = 1
    ) -> None:
        assert config.scales is not None
        self._arm, self._config, self._speed = arm, config, np.array(config.scales.speed)
        self._scales = config.scales
        self.guided, self.moving = config.guidance == "ik", moving
        joint_goals = JointGoals(arm, self._speed, config.tolerance, with_room=self.moving)
        self.planner = Planner(arm, scene.obstacles, joint_goals, self._scales)

        joints = arm.joint_count
        ends = np.cumsum([target_size, self.guided * joints, self.moving * joints, self.moving * 3])
        self.target, self.joints, self.speeds, self.velocity = map(slice, [0, *ends], ends, strict=False)
        self.size = int(ends[-1])
        self.goal = np.zeros((count, self.size))
        self.route = np.zeros((count, MAX_CORNERS, joints))
        """The corner that each arm left last, and those to come. The final one fills the rest."""
        self.top_speeds = np.ones((count, MAX_CORNERS, SECTIONS))
        """Along the leg from each of those corners, in velocity scales."""
        self.ramps = np.full((count, 2), AT_ONCE)
        """The acceleration and the braking of each arm's present leg."""

    def start(self, index: int, q: Floats, target: Floats) -> None:
        """Plan for an arm at q (joints,). If that is refused, nothing changes."""
        corners, speeds = self.planner.plan(q, target)
        self.top_speeds[index], self.top_speeds[index, : len(speeds)] = speeds[-1, -1], speeds
        self.route[index] = corners[np.arange(MAX_CORNERS).clip(max=len(corners) - 1)]
        self.goal[index] = 0.0
        self.goal[index, self.target] = target
        self._begin_leg(index)
        self.advance(q[None], np.array([index]))

    def retarget(self, index: int, q: Floats, target: Floats) -> None:
        """A target that has only crept keeps its route, whose end moves with it. Others get a new one."""
        goal, route = self.goal[index], self.route[index]
        velocity, end = (target[:3] - goal[:3]) / self._config.period, route[-1].copy()
        if self.moving and np.linalg.norm(velocity) > JUMP * (self._config.target_speed or 0):
            return self.start(index, q, target)
        is_end = (route == end).all(axis=1) & (np.arange(MAX_CORNERS) > 0)
        last_corner = q if is_end[1] else route[is_end.argmax() - 1]
        if (moved := self.planner.nearby_goal(last_corner, end, target)) is None:
            return self.start(index, q, target)
        route[is_end], goal[self.target] = moved, target
        if self.moving:
            goal[self.speeds] = ((moved - end) / self._config.period).clip(-self._speed, self._speed)
            goal[self.velocity] = velocity
        return self.advance(q[None], np.array([index]))

    def advance(self, q: Floats, arms: Array | None = None) -> None:
        """Move joint goals on along their routes, for every arm's q (arms, joints) or those of `arms`."""
        if not self.guided:
            return
        if arms is None:
            if not np.count_nonzero(on_the_way := self.goal[:, self.joints] != self.route[:, -1]):
                return
            q = q[arms := np.flatnonzero(on_the_way.any(axis=1))]
        at_corner = abs(self._arm.difference(self.route[arms, 1], q) / self._speed).max(axis=1) < _AT_CORNER
        for index in arms[at_corner]:
            for legs in (self.route[index], self.top_speeds[index]):
                legs[:-1] = legs[1:].copy()
            self._begin_leg(index)
        start, end = self.route[arms, 0], self.route[arms, 1]
        leg, to_go = (end - start) / self._speed, self._arm.difference(end, q) / self._speed
        seconds = abs(leg).max(axis=1) + 1e-12
        part_left = ((to_go * leg).sum(axis=1) / ((leg * leg).sum(axis=1) + 1e-12)).clip(0, 1)
        left, section = seconds * part_left, np.minimum(SECTIONS * (1 - part_left), SECTIONS - 1).astype(int)
        # A trapezoid of speed. The joint goal lies on the line, so an arm that has strayed is led back to it.
        top, (acceleration, braking) = self.top_speeds[arms, 0, section], self.ramps[arms].T
        rising = _FIRST_SPEED**2 + 2 * acceleration * (seconds - left + 1e-6)
        speed = np.minimum(top, np.sqrt(np.minimum(rising, 2 * braking * left)))
        lead = self._config.look_ahead * speed / (1 - speed + 1e-12)
        self.goal[arms, self.joints] = end - ((left - lead).clip(0) / seconds)[:, None] * (end - start)

    def _begin_leg(self, index: int) -> None:
        """How hard the motors can speed up at the start of the leg, and brake at its end."""
        arm, (start, end) = self._arm, self.route[index, :2]
        self.ramps[index] = AT_ONCE
        if not self._scales.ramps or (start == end).all():
            return
        q = start + np.array([[0.0], [0.15], [0.85], [1.0]]) * (end - start)
        velocity = np.broadcast_to((end - start) / abs((end - start) / self._speed).max(), q.shape)
        steady = arm.inverse_dynamics(q, np.array([[0.0], [0.8], [0.8], [0.0]]) * velocity, np.zeros_like(q))
        extra = np.einsum("aij,aj->ai", arm.mass_matrix(q), velocity) * [[1], [1], [-1], [-1]]
        rates = ((arm.effort - np.sign(extra) * steady) / (abs(extra) + 1e-12)).reshape(2, -1).min(axis=1)
        rates = rates.clip(max=1 / abs(velocity[0] / self._scales.acceleration).max())
        self.ramps[index] = np.where(rates < _BRISK, (0.7 * rates).clip(0.3), AT_ONCE)
