"""Wrappers for agents that need other spaces than the tasks' own."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from reacharm.common.arrays import Array
from reacharm.common.errors import InputError
from reacharm.common.levels import Levels, combinations

LEVEL_POWER = 2.0


class TorqueLevels(gymnasium.ActionWrapper[Any, Any, Array], gymnasium.utils.RecordConstructorArgs):
    """Choose one of `levels` for each joint; or with `flat`, one number for the whole combination."""

    def __init__(
        self, env: gymnasium.Env[Any, Array], levels: int = 15, power: float = LEVEL_POWER, flat: bool = False
    ) -> None:
        """A `power` of 1 spaces the levels evenly, and more packs them around zero."""
        gymnasium.utils.RecordConstructorArgs.__init__(self, levels=levels, power=power, flat=flat)
        super().__init__(env)
        if not isinstance(env.action_space, Box) or levels < 2 or power <= 0:
            raise InputError("TorqueLevels needs a Box of actions, at least 2 levels and a power above 0.")
        self._levels, self._flat = Levels(env.action_space, levels, power), flat
        counts = self._levels.counts
        self.action_space = Discrete(combinations(counts)) if flat else MultiDiscrete(list(counts))

    def action(self, action: Any) -> Array:
        if not self.action_space.contains(np.asarray(action)):
            raise InputError(f"The action {action!r} is not in {self.action_space}.")
        indices = np.unravel_index(action, self._levels.counts) if self._flat else action
        return self._levels.to_box(np.array(indices))
