"""Exploration noise for continuous actions."""

import math

import numpy as np

from reacharm.agents.config import DDPGConfig
from reacharm.common.arrays import Flags, Floats
from reacharm.common.state import State

_PULL = 0.15  # how much of the Ornstein-Uhlenbeck noise fades each step


class Noise:
    """Each env has its own scale: loud ones find new things, and quiet ones practise holding still."""

    def __init__(self, config: DDPGConfig, envs: int, size: int) -> None:
        self._scales = config.noise_scale * np.geomspace(1, 1 / config.noise_spread, envs)[:, None]
        self._memory = 1 - _PULL if config.noise == "ornstein-uhlenbeck" else 0.0
        self._value: Floats = np.zeros((envs, size))

    def draw(self, random: np.random.Generator) -> Floats:
        """(envs, size). Both kinds settle at a standard deviation of the env's scale."""
        fresh = math.sqrt(1 - self._memory**2) * random.standard_normal(self._value.shape)
        self._value = self._memory * self._value + fresh
        return self._scales * self._value

    def restart(self, ended: Flags) -> None:
        self._value[ended] = 0.0

    def get_state(self) -> State:
        return {"value": self._value}

    def set_state(self, state: State) -> None:
        self._value = state["value"].copy()
