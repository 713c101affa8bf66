"""A task with its goal in a dictionary, as stable-baselines3's HerReplayBuffer wants it."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict

from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.envs.batch import Info
from reacharm.envs.single import ArmEnv


class GoalEnv(ArmEnv):
    """That buffer swaps `desired_goal` and the reward, and nothing else.

    So `observation` holds nothing that depends on the goal, the reward depends on the two goals alone,
    and an episode never terminates on success, since the stored flag would go stale.
    """

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        defaults = {"guidance": "none", "reward": "sparse", "terminate_on_success": False}
        super().__init__(render_mode, **defaults | settings)
        if self.config.guidance != "none" or self.config.terminate_on_success or self.batch.controller.turns:
            raise InputError("A goal env takes neither ik guidance, terminate_on_success nor frame task.")
        if self.config.reward not in ("sparse", "distance"):
            raise InputError("The reward of a goal env must be sparse or distance.")
        extent = 1.5 * max(float(abs(self.arm.workspace).max()), self.arm.reach) + self.config.tolerance
        self._points = Box(-extent, extent, (3,), np.float32)
        goals = {"achieved_goal": self._points, "desired_goal": self._points}
        self.observation_space = Dict({"observation": self.observation_space} | goals)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        _, info = super().reset(seed=seed, options=options)
        return self._goal_observation(info), info

    def step(self, action: Array) -> tuple[Any, float, bool, bool, Info]:
        _, _, terminated, truncated, info = super().step(action)
        observation = self._goal_observation(info)
        reward = self.compute_reward(observation["achieved_goal"], observation["desired_goal"], info)
        return observation, float(reward), terminated, truncated, info

    def compute_reward(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Floats:
        """For one pair of goals (3,), or for a batch (rows, 3)."""
        distance = np.linalg.norm(achieved_goal - desired_goal, axis=-1).astype(float)
        is_sparse = self.config.reward == "sparse"
        return np.asarray((distance <= self.config.tolerance) - 1.0 if is_sparse else -distance)

    def _goal_observation(self, info: Info) -> dict[str, Array]:
        """Its `observation` is the usual one, as if the target had just been reached."""
        batch, task = self.batch, self.batch.task
        state = batch.controller.observe(
            batch.plant.sensed, task.achieved(batch.plant.sensed)[0], batch.memory
        )
        goals = {"achieved_goal": task.achieved(batch.plant.truth)[0][0], "desired_goal": info["target"]}
        low, high = self._points.low, self._points.high  # which an object may fall past
        return {"observation": state[0]} | {name: np.float32(goals[name]).clip(low, high) for name in goals}
