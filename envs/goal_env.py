"""`ReachGoal-v0`: the task with its goal in a dictionary, as stable-baselines3's HerReplayBuffer wants it."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict

from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.envs.controller import OBSERVATION_LIMIT
from reacharm.envs.rewards import OF_DISTANCE
from reacharm.envs.single import ReachEnv
from reacharm.envs.task import Info


class ReachGoalEnv(ReachEnv):
    """That buffer swaps `desired_goal` and the reward, and nothing else.

    So `observation` holds nothing that depends on the goal, the reward depends on the two goals alone,
    and an episode never terminates on success, since the stored flag would go stale.
    """

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(
            render_mode, **{"guidance": "none", "reward": "sparse", "terminate_on_success": False} | settings
        )
        if self.config.guidance != "none" or self.config.terminate_on_success:
            raise InputError("ReachGoal-v0 takes neither ik guidance nor terminate_on_success.")
        if self.config.reward not in OF_DISTANCE:
            raise InputError("The reward of ReachGoal-v0 must be sparse or distance.")
        extent = 1.5 * max(float(abs(self.arm.workspace).max()), self.arm.reach) + self.config.tolerance
        point = Box(-extent, extent, (3,), np.float32)
        state = Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, self._state().shape, np.float32)
        self.observation_space = Dict(observation=state, achieved_goal=point, desired_goal=point)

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
        return np.asarray(OF_DISTANCE[self.config.reward](distance, self.config.tolerance))

    def _state(self) -> Array:
        """The usual observation, as if the target were where the tip is."""
        controller = self.task.controller
        now = controller.measure(*self.task.plant.sense(self.task.q, self.task.qd))
        return np.asarray(controller.observe(now, controller.achieved_goal(now), self.task.memory)[0])

    def _goal_observation(self, info: Info) -> dict[str, Array]:
        goals = {"achieved_goal": info["tip"], "desired_goal": info["target"]}
        return {"observation": self._state()} | {
            name: goal.astype(np.float32) for name, goal in goals.items()
        }
