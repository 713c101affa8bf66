"""Our training envs behind stable-baselines3's `VecEnv` interface."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space
from stable_baselines3.common.vec_env import VecEnv

from reacharm.agents.agent import Setup, TrainingEnvs
from reacharm.common.arrays import Array


class VecEnvAdapter(VecEnv):
    envs: TrainingEnvs
    """Set before learning. A model that only acts needs no more than the spaces."""

    def __init__(self, setup: Setup, action_space: Space[Any], to_env: Callable[[Array], Array]) -> None:
        """`to_env` turns the model's actions, which lie in `action_space`, into the envs' own."""
        super().__init__(setup.envs, setup.observation_space, action_space)
        self._env_seeds, self._to_env = setup.env_seeds, to_env

    def reset(self) -> Array:
        # Not the library's seeds: with ours, every agent of a seed trains on the same episodes.
        return self.envs.reset(seed=self._env_seeds)[0]

    def step_async(self, actions: Array) -> None:
        self.envs.send(self._to_env(actions))

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.receive()
        ended = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in ended]
        for index in np.flatnonzero(ended):
            # The library looks past the end only if the time limit alone caused it.
            infos[index]["TimeLimit.truncated"] = not terminated[index]
            infos[index]["terminal_observation"] = info["final_obs"][index]
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        """The envs belong to the caller."""

    # The interface also reaches into single envs, which a native vector env doesn't have.

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name != "render_mode":
            raise AttributeError(attr_name)
        return [None] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError

    def env_method(self, method_name: str, *arguments: Any, **keywords: Any) -> list[Any]:
        raise NotImplementedError

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs
