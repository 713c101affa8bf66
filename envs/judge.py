"""Reward and success for any step and any goal, so that relabelling can judge a step again."""

from collections.abc import Mapping
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.envs.checks import finite_array
from reacharm.envs.controller import Controller, Measurement, Steering, length_of
from reacharm.envs.rewards import REWARDS, Outcome, Reward
from reacharm.robot.mechanics.orientation import angle_between
from reacharm.robot.mechanics.vectors import compiled

REST_SPEED = 0.1
"""Metres a second below which the tip is at rest."""


class Facts(NamedTuple):
    """All that happened in a step, none of which depends on the goal."""

    now: Measurement
    action: Floats
    torque_change: Floats
    contact: Flags
    memory: Floats
    """The controller's, at the moment `now`."""

    def pack(self) -> Floats:
        """One row for each arm."""
        columns = *self.now, self.action, self.torque_change, self.contact[:, None], self.memory
        return np.concatenate(columns, axis=1)

    @classmethod
    def unpack(cls, rows: Array, joints: int) -> Facts:
        ends = np.cumsum([joints, joints, 3, 3, joints, joints, 1])
        *now, action, torque_change, contact, memory = np.split(rows.astype(float), ends, axis=1)
        return cls(Measurement(*now), action, torque_change, contact[:, 0] > 0, memory)


class Arrival(NamedTuple):
    """How near each arm is to its target. See `Outcome`."""

    tip_velocity: Floats
    distance: Floats
    angle: Floats | None
    is_success: Flags


class Verdict(NamedTuple):
    reward: Floats
    terms: Mapping[str, Floats]
    arrival: Arrival
    terminated: Flags
    steering: Steering | None


class Judge:
    def __init__(self, controller: Controller, reward: Reward | None = None) -> None:
        """`reward` is the user's own function, which replaces the one that the config names."""
        self._controller, name = controller, controller.config.reward
        if reward is None and name not in REWARDS:
            raise InputError(f"{unknown_name('reward', name, REWARDS)} Pass your own as reward= in Python.")
        self._reward, self._is_users = reward or REWARDS[name], reward is not None

    def arrival(self, now: Measurement, goal: Floats) -> Arrival:
        config, guide, velocity = self._controller.config, self._controller.guide, now.tip_velocity
        if guide.moving:
            velocity = velocity - goal[:, guide.velocity]
        distance, is_success = _distance_and_success(goal, now.tip, velocity, config.tolerance)
        angle = None
        if config.angle_tolerance:
            angle = angle_between(self._controller.arm.tip_orientation(now.q), goal[:, 3:7])
            is_success &= angle <= np.radians(config.angle_tolerance)
        return Arrival(velocity, distance, angle, is_success)

    def judge(self, facts: Facts, goal: Floats) -> Verdict:
        controller, now = self._controller, facts.now
        velocity, distance, angle, is_success = arrival = self.arrival(now, goal)
        steering = controller.steer(now.q, goal) if controller.guided else None
        time_to_go, course = steering or (None, None)
        measured = now.q, now.qd, now.tip, velocity, goal[:, :3], distance, angle, time_to_go, course
        done = facts.action, facts.torque_change, facts.contact, is_success
        outcome = Outcome(*measured, *done, controller.scales, controller.config.tolerance)
        terms = self._reward(deepcopy(outcome) if self._is_users else outcome)  # theirs may write to it
        if not isinstance(terms, Mapping):
            terms = {"custom": terms}
        if self._is_users:
            terms = {name: finite_array("reward", term, distance.shape) for name, term in terms.items()}
        terminated = is_success & controller.config.terminate_on_success
        return Verdict(sum(terms.values(), np.zeros(len(goal))), terms, arrival, terminated, steering)

    # What hindsight relabelling asks of an env: see `agents.hindsight.Goals`.

    def achieved(self, facts: Array) -> Floats:
        return self._controller.achieved_goal(self._unpack(facts).now)

    def observe(self, facts: Array, goal: Floats) -> Array:
        moment = self._unpack(facts)
        return self._controller.observe(moment.now, goal, moment.memory)

    def score(self, facts: Array, goal: Floats) -> tuple[Floats, Flags]:
        verdict = self.judge(self._unpack(facts), goal)
        return verdict.reward, verdict.terminated

    def _unpack(self, facts: Array) -> Facts:
        return Facts.unpack(facts, self._controller.arm.joint_count)


@compiled
def _distance_and_success(
    goal: Floats, tip: Floats, velocity: Floats, tolerance: float
) -> tuple[Floats, Flags]:
    distance = length_of(goal[:, :3] - tip)
    return distance, (distance <= tolerance) & (length_of(velocity) < REST_SPEED)
