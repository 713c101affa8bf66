"""Tabular Q-learning (Watkins, 1989): one number for each state and action, and no network.

Continuous observations fall into bins. The table grows as bins to the power of features, and what one
cell learns tells its neighbours nothing, which is why an arm needs a network.
"""

import numpy as np
from gymnasium.spaces import Discrete, flatdim

from reacharm.agents.agent import Agent, Setup, Transitions
from reacharm.agents.config import QLearningConfig
from reacharm.agents.parts.choices import Choices
from reacharm.common.arrays import Array
from reacharm.common.errors import InputError
from reacharm.common.state import State

MAX_CELLS = 50_000_000


class QLearning(Agent):
    Config = QLearningConfig
    config: QLearningConfig

    def __init__(self, config: QLearningConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.choices = Choices(setup.action_space, config, flat=True)
        space = setup.simple_observations(config.name)
        if isinstance(space, Discrete):
            states = int(space.n)
        else:
            self._features = list(config.features or range(flatdim(space)))
            if max(self._features) >= flatdim(space):
                raise InputError(f"features must be below the observation's size, {flatdim(space)}.")
            bounds = np.array([space.low.ravel(), space.high.ravel()])[:, self._features]
            centre = np.clip(0, *bounds)
            self._low, high = bounds.clip(centre - config.feature_limit, centre + config.feature_limit)
            self._width = np.where(high > self._low, high - self._low, 1)
            states = config.bins ** len(self._features)
        if states * self.choices.options > MAX_CELLS:
            raise InputError(
                f"A table of {states:,} states by {self.choices.options:,} actions is over the limit of "
                f"{MAX_CELLS:,} cells. Use fewer bins, features or levels, or dqn."
            )
        self.table = np.zeros((states, self.choices.options))

    def states(self, observations: Array) -> Array:
        """The table's row for each observation."""
        space, bins = self.setup.observation_space, self.config.bins
        if isinstance(space, Discrete):
            return np.asarray(observations - space.start)
        features = observations.reshape(len(observations), -1)[:, self._features]
        digits = ((features - self._low) / self._width * bins).clip(0, bins - 1).astype(int)
        return np.asarray(digits @ bins ** np.arange(digits.shape[1]))

    def remember(self, transitions: Transitions) -> None:
        cell = self.states(transitions.observation), self.choices.from_actions(transitions.action)[:, 0]
        # Q ← Q + α·(r + γ·max Q' − Q). Nothing follows a terminal state.
        future = self.value(transitions.next_observation) * ~transitions.terminated
        error = transitions.reward + self.config.discount * future - self.table[cell]
        # Envs that are in the same cell make one update, by their mean error.
        cells = np.ravel_multi_index(cell, self.table.shape)
        _, group, size = np.unique(cells, return_inverse=True, return_counts=True)
        np.add.at(self.table, cell, self.config.learning_rate * error / size[group])
        self.td_error = float(abs(error).mean())

    def act(self, observations: Array) -> Array:
        return self.choices.to_actions(self.table[self.states(observations)].argmax(axis=1, keepdims=True))

    def explore(self, observations: Array, steps: int) -> Array:
        q_values = self.table[self.states(observations), None]
        return self.choices.epsilon_greedy(q_values, steps / self.setup.steps, self.random)

    def value(self, observations: Array) -> Array:
        return np.asarray(self.table[self.states(observations)].max(axis=1))

    def get_policy(self) -> State:
        return {"table": self.table.copy()}

    def set_policy(self, policy: State) -> None:
        self.table[:] = policy["table"].reshape(self.table.shape)
