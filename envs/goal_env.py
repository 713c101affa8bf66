"""A task with its goal in a dictionary, as stable-baselines3's HerReplayBuffer wants it."""

from typing import Any

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.envs.batch import Info
from reacharm.envs.goal_observation import GOAL_ENV_DEFAULTS, GoalObserver
from reacharm.envs.single import ArmEnv


class GoalEnv(ArmEnv):
    """That buffer swaps `desired_goal` and the reward, and nothing else.

    So `observation` holds nothing that depends on the goal, the reward depends on the two goals alone,
    and an episode never terminates on success, since the stored flag would go stale.
    """

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(render_mode, **GOAL_ENV_DEFAULTS | settings)
        if self.config.guidance != "none" or self.config.terminate_on_success or self.batch.controller.turns:
            raise InputError("A goal env takes neither ik guidance, terminate_on_success nor frame task.")
        if self.config.reward not in ("sparse", "distance"):
            raise InputError("The reward of a goal env must be sparse or distance.")
        self._observer = GoalObserver(self.batch.controller)
        self.observation_space = self._observer.space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        _, info = super().reset(seed=seed, options=options)
        return self._goal_observation(), info

    def step(self, action: Array) -> tuple[Any, float, bool, bool, Info]:
        _, _, terminated, truncated, info = super().step(action)
        observation = self._goal_observation()
        reward = self.compute_reward(observation["achieved_goal"], observation["desired_goal"], info)
        return observation, float(reward), terminated, truncated, info

    def compute_reward(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Floats:
        """For one pair of goals (3,), or for a batch (rows, 3)."""
        distance = np.linalg.norm(achieved_goal - desired_goal, axis=-1).astype(float)
        is_sparse = self.config.reward == "sparse"
        return np.asarray((distance <= self.config.tolerance) - 1.0 if is_sparse else -distance)

    def _goal_observation(self) -> dict[str, Array]:
        batches = self._observer.observe(self.batch.plant, self.batch.memory)
        return {name: rows[0] for name, rows in batches.items()}
