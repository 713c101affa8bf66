"""Stored steps, observed and scored again for other goals. See `agents.parts.hindsight`."""

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.envs.controller import Controller, turned
from reacharm.envs.rewards import Reward, find_reward


class Relabeller:
    """`snapshots` (rows, width) are as `Snapshot.pack` gave them."""

    def __init__(self, controller: Controller, reward: Reward | None = None) -> None:
        self._controller, self._task, self._unpack = controller, controller.task, controller.blank.unpack
        self._reward = find_reward(controller.config.reward, reward)

    def achieved(self, snapshots: Array) -> Floats:
        return np.asarray(self._task.achieved_goal(self._unpack(snapshots).now))

    def observe(self, snapshots: Array, goal: Floats) -> Array:
        step = self._unpack(snapshots)
        return self._controller.observe(step.now, goal, step.memory)

    def action(self, snapshots: Array, goal: Floats) -> Floats | None:
        if not self._controller.turns:
            return None
        step = self._unpack(snapshots)
        return turned(step.action, self._task.heading(step.now, goal), back=True)

    def score(self, snapshots: Array, goal: Floats) -> tuple[Floats, Flags]:
        outcome = self._task.outcome(self._unpack(snapshots), goal)
        terminated = outcome.is_success & self._task.config.terminate_on_success
        return sum(self._reward(outcome).values(), np.zeros(len(goal))), terminated
