"""Observation normalisation, for an env whose units are unknown."""

from typing import Any

import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from reacharm.common.arrays import Array
from reacharm.common.state import State

# As in Andrychowicz et al., 2017. Without them, an object that has seldom moved would swamp the rest.
LEAST_DEVIATION, LIMIT = 0.01, 5.0


class Normalizer:
    def __init__(self, size: int) -> None:
        self._seen: Any = RunningMeanStd(shape=(size,))  # type: ignore[no-untyped-call]

    def update(self, values: Array) -> None:
        self._seen.update(values)

    def __call__(self, values: Array) -> Array:
        """(rows, size) in standard deviations from the running mean."""
        scale = 1 / np.maximum(np.sqrt(self._seen.var), LEAST_DEVIATION)
        scaled = (values - self._seen.mean.astype(np.float32)) * scale.astype(np.float32)
        return np.asarray(scaled.clip(-LIMIT, LIMIT))

    def get_state(self) -> State:
        return {"mean": self._seen.mean.copy(), "variance": self._seen.var.copy(), "count": self._seen.count}

    def set_state(self, state: State) -> None:
        self._seen.mean, self._seen.var = (
            state[name].reshape(self._seen.mean.shape) for name in ("mean", "variance")
        )
        self._seen.count = state["count"]
