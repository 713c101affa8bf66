"""A user's own policy as one of ours: a function, an object with `act`, or a stable-baselines3 model."""

import sys
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from reacharm.common.arrays import Array
from reacharm.common.errors import InputError
from reacharm.common.levels import Levels
from reacharm.envs.checks import finite_array
from reacharm.envs.wrappers import LEVEL_POWER

_SAME_SETTINGS = "Give the task, urdf and other settings that its env was made with."


class FunctionPolicy:
    """From a batch of observations to a batch of actions. An object's `act` and `reset` serve too."""

    def __init__(self, given: Any, actions: Box) -> None:
        self._given, self._size = given, actions.shape[0]

    def reset(self) -> None:
        if hasattr(self._given, "reset"):
            self._given.reset()

    def act(self, observations: Any) -> Array:
        count = len(observations["observation"] if isinstance(observations, dict) else observations)
        actions = self._call(observations)
        if hasattr(actions, "detach"):  # a torch tensor
            actions = actions.detach().cpu().numpy()
        name = f"policy's batch of actions, with a row for each of its {count} observations,"
        return finite_array(name, actions, (count, self._size))

    def _call(self, observations: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and isinstance(self._given, torch.nn.Module) and not hasattr(self._given, "act"):
            observations = (
                torch.as_tensor(observations) if isinstance(observations, np.ndarray) else observations
            )
        return getattr(self._given, "act", self._given)(observations)


class ModelPolicy(FunctionPolicy):
    """A model with stable-baselines3's `predict`, whose spaces are checked against the env's."""

    def __init__(self, model: Any, observations: Space[Any], actions: Box) -> None:
        super().__init__(model, actions)
        if (theirs := _shapes(model.observation_space)) != (ours := _shapes(observations)):
            raise InputError(
                f"The model observes shape {theirs}, and this env gives {ours}. {_SAME_SETTINGS}"
            )
        self._levels = _levels_behind(model.action_space, actions)
        self._normalizer = getattr(model, "get_vec_normalize_env", lambda: None)()
        self.reset()

    def reset(self) -> None:
        self._state = None  # of a recurrent network

    def _call(self, observations: Any) -> Any:
        if self._normalizer is not None:
            observations = self._normalizer.normalize_obs(observations)
        actions, self._state = self._given.predict(observations, self._state, deterministic=True)
        if self._levels is None:
            return actions
        if isinstance(self._given.action_space, Discrete):
            actions = np.stack(np.unravel_index(actions, self._levels.counts), axis=1)
        return self._levels.to_box(actions)


def is_model(given: Any) -> bool:
    return all(hasattr(given, name) for name in ("predict", "observation_space", "action_space"))


def as_policy(given: Any, observations: Space[Any], actions: Box) -> FunctionPolicy:
    """The spaces are those of one env."""
    if is_model(given):
        return ModelPolicy(given, observations, actions)
    if isinstance(given, type) or not callable(getattr(given, "act", given)):
        raise InputError(
            "Give a run's folder, a function of observations, an object with an act method or a trained "
            f"stable-baselines3 model, but got {'the class' if isinstance(given, type) else 'a'} "
            f"{getattr(given, '__name__', type(given).__name__)}."
        )
    return FunctionPolicy(given, actions)


def _shapes(space: Space[Any]) -> Any:
    return {name: entry.shape for name, entry in space.items()} if isinstance(space, Dict) else space.shape


def _levels_behind(theirs: Space[Any], ours: Box) -> Levels | None:
    """Those of the `TorqueLevels` that turns our space into theirs. None if they are the same."""
    if theirs == ours:
        return None
    size = ours.shape[0]
    if isinstance(theirs, MultiDiscrete) and theirs == MultiDiscrete(
        [count := int(theirs.nvec.max())] * size
    ):
        return Levels(ours, count, LEVEL_POWER)
    if isinstance(theirs, Discrete) and theirs == Discrete((count := round(theirs.n ** (1 / size))) ** size):
        return Levels(ours, count, LEVEL_POWER)
    raise InputError(f"The model acts in {theirs}, and this env takes {ours}. {_SAME_SETTINGS}")
