"""An env's actions as numbered choices, and ε-greedy exploration among them."""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from reacharm.agents.config import DiscreteConfig
from reacharm.common.arrays import Array
from reacharm.common.errors import InputError
from reacharm.common.levels import Levels, combinations


class Choices:
    """Choices are (envs, heads), and their Q-values (envs, heads, options). A Box is cut into levels."""

    def __init__(self, space: Space[Any], config: DiscreteConfig, flat: bool) -> None:
        if not isinstance(space, Box | Discrete | MultiDiscrete):
            raise InputError(f"{config.name} needs Box, Discrete or MultiDiscrete actions, not {space}.")
        self._space, self._config, self._flat = space, config, flat
        if isinstance(space, Box):
            self._levels = Levels(space, config.levels, config.level_power)
            self._counts = self._levels.counts
        else:
            self._counts = tuple(np.ravel(space.n if isinstance(space, Discrete) else space.nvec).tolist())
        if not flat and len(set(self._counts)) > 1:
            raise InputError(f'The dimensions of {space} differ in size, so it needs head = "flat".')
        self.heads = 1 if flat else len(self._counts)
        self.options = combinations(self._counts) if flat else self._counts[0]

    def to_actions(self, choices: Array) -> Array:
        indices = np.stack(np.unravel_index(choices[:, 0], self._counts), axis=1) if self._flat else choices
        if isinstance(self._space, Box):
            return self._levels.to_box(indices)
        return np.asarray(indices.reshape(-1, *self._space.shape or ()) + self._space.start)

    def from_actions(self, actions: Array) -> Array:
        if isinstance(self._space, Box):
            indices = self._levels.to_indices(actions)
        else:
            indices = (actions - self._space.start).reshape(len(actions), -1)
        if self._flat:
            return np.asarray(np.ravel_multi_index(tuple(indices.T), self._counts))[:, None]
        return indices

    def epsilon_greedy(self, q_values: Array, progress: float, random: np.random.Generator) -> Array:
        """Each head takes its best option, or with chance ε a random one. `progress` runs from 0 to 1."""
        faded = min(progress / self._config.exploration_fraction, 1.0)
        epsilon, best = 1 + faded * (self._config.final_epsilon - 1), q_values.argmax(axis=2)
        explores = random.random(best.shape) < epsilon
        return self.to_actions(np.where(explores, random.integers(self.options, size=best.shape), best))
