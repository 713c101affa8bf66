"""Our training envs behind stable-baselines3's `VecEnv` interface."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Discrete
from stable_baselines3.common.vec_env import VecEnv

from reacharm.agents.agent import Setup, TrainingEnvs
from reacharm.agents.parts.goal_env import EnvGoals, GoalSpace
from reacharm.common.arrays import Array


class VecEnvAdapter(VecEnv):
    envs: TrainingEnvs
    """Set before learning. A model that only acts needs no more than the spaces."""

    def __init__(self, setup: Setup, action_space: Space[Any], to_env: Callable[[Array], Array]) -> None:
        """`to_env` turns the model's actions, which lie in `action_space`, into the envs' own."""
        space = setup.observation_space
        space = Discrete(space.n) if isinstance(space, Discrete) else space
        super().__init__(setup.envs, space.entries if isinstance(space, GoalSpace) else space, action_space)
        self._setup, self._to_env = setup, to_env

    def from_env(self, observations: Array) -> Any:
        """The library takes a goal env's dictionaries, and counts a Discrete space from 0."""
        if isinstance(space := self._setup.observation_space, GoalSpace):
            return space.unflatten(observations)
        return observations - space.start if isinstance(space, Discrete) else observations

    def reset(self) -> Any:
        # Not the library's seeds: with ours, every agent of a seed trains on the same episodes.
        return self.from_env(self.envs.reset(seed=self._setup.env_seeds)[0])

    def step_async(self, actions: Array) -> None:
        self.envs.send(self._to_env(actions))

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.receive()
        ended = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in ended]
        for index in np.flatnonzero(ended):
            # The library looks past the end only if the time limit alone caused it.
            infos[index]["TimeLimit.truncated"] = not terminated[index]
            infos[index]["terminal_observation"] = self.from_env(info["final_obs"][index])
        return self.from_env(observations), rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        """The envs belong to the caller."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name != "render_mode":
            raise AttributeError(attr_name)
        return [None] * self.num_envs

    def env_method(self, method_name: str, *arguments: Any, **keywords: Any) -> list[Any]:
        """For HerReplayBuffer, which asks one env for a batch's rewards."""
        if method_name != "compute_reward" or not isinstance(self._setup.goals, EnvGoals):
            raise AttributeError(method_name)
        return [self._setup.goals.reward(*arguments[:2])]

    def set_attr(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError("A native vector env has no single envs to reach into.")

    env_is_wrapped = set_attr
