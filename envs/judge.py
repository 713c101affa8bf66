"""Reward and success for any step and any goal, so that relabelling can judge a step again."""

from collections.abc import Mapping
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.envs.checks import finite_array
from reacharm.envs.controller import Controller, Measurement, length_of
from reacharm.envs.rewards import REWARDS, Outcome, Reward

REST_SPEED = 0.1
"""Metres a second below which the tip is at rest."""


class Facts(NamedTuple):
    """All that happened in a step, none of which depends on the goal."""

    now: Measurement
    action: Floats
    torque_change: Floats
    contact: Flags

    def pack(self) -> Floats:
        """One row for each arm."""
        return np.concatenate([*self.now, self.action, self.torque_change, self.contact[:, None]], axis=1)

    @classmethod
    def unpack(cls, rows: Array) -> "Facts":
        joints = (rows.shape[1] - 7) // 4
        ends = np.cumsum([joints, joints, 3, 3, joints, joints])
        *now, action, torque_change, contact = np.split(rows.astype(float), ends, axis=1)
        return cls(Measurement(*now), action, torque_change, contact[:, 0] > 0)


class Verdict(NamedTuple):
    reward: Floats
    terms: Mapping[str, Floats]
    distance: Floats
    is_success: Flags
    terminated: Flags


class Judge:
    def __init__(self, controller: Controller, reward: Reward | None = None) -> None:
        """`reward` is the user's own function, which replaces the one that the config names."""
        self._controller, name = controller, controller.config.reward
        if reward is None and name not in REWARDS:
            raise InputError(f"{unknown_name('reward', name, REWARDS)} Pass your own as reward= in Python.")
        self._reward, self._is_users = reward or REWARDS[name], reward is not None

    def arrival(self, now: Measurement, goal: Floats) -> tuple[Floats, Flags]:
        """The tip's distance from the target, and whether it rests within the tolerance."""
        distance = length_of(goal[:, :3] - now.tip)
        at_rest = length_of(now.tip_velocity) < REST_SPEED
        return distance, at_rest & (distance <= self._controller.config.tolerance)

    def judge(self, facts: Facts, goal: Floats) -> Verdict:
        controller = self._controller
        distance, is_success = self.arrival(facts.now, goal)
        time_to_go = controller.time_to_go(facts.now.q, goal) if controller.guided else None
        measured = *facts.now, goal[:, :3], distance, time_to_go, *facts[1:], is_success
        outcome = Outcome(*measured, controller.scales, controller.config.tolerance)
        terms = self._reward(deepcopy(outcome) if self._is_users else outcome)  # theirs may write to it
        if not isinstance(terms, Mapping):
            terms = {"custom": terms}
        if self._is_users:
            terms = {name: finite_array("reward", term, distance.shape) for name, term in terms.items()}
        terminated = is_success & controller.config.terminate_on_success
        return Verdict(sum(terms.values(), np.zeros(len(goal))), terms, distance, is_success, terminated)

    # What hindsight relabelling asks of an env: see `agents.hindsight.Goals`.

    def achieved(self, facts: Array) -> Floats:
        return self._controller.achieved_goal(Facts.unpack(facts).now)

    def observe(self, facts: Array, goal: Floats) -> Array:
        return self._controller.observe(Facts.unpack(facts).now, goal)

    def score(self, facts: Array, goal: Floats) -> tuple[Floats, Flags]:
        verdict = self.judge(Facts.unpack(facts), goal)
        return verdict.reward, verdict.terminated
