"""Observation normalisation, for an env whose units are unknown."""

import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from reacharm.common.arrays import Array
from reacharm.common.state import State

# As in Andrychowicz et al., 2017. Without them, an object that has seldom moved would swamp the rest.
LEAST_DEVIATION, LIMIT = 0.01, 5.0


class Normalizer(RunningMeanStd):
    def __call__(self, values: Array) -> Array:
        """(rows, size) in standard deviations from the running mean."""
        scale = 1 / np.maximum(np.sqrt(self.var), LEAST_DEVIATION)
        scaled = (values - self.mean.astype(np.float32)) * scale.astype(np.float32)
        return np.asarray(scaled.clip(-LIMIT, LIMIT))

    def get_state(self) -> State:
        return {"mean": self.mean.copy(), "variance": self.var.copy(), "count": self.count}

    def set_state(self, state: State) -> None:
        self.mean, self.var = (state[name].reshape(self.mean.shape) for name in ("mean", "variance"))
        self.count = state["count"]
