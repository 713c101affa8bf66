"""A goal env as agents see it: its dictionaries as vectors, and its `compute_reward` for hindsight."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, flatdim

from reacharm.common.arrays import Array, Flags
from reacharm.common.errors import InputError

ACHIEVED, DESIRED, OBSERVATION = "achieved_goal", "desired_goal", "observation"


class GoalSpace(Box):
    """The entries of the dictionary side by side, and then two differences that a network is slow to find.

    One leads from the achieved goal to the desired one. The other leads from it to the first entries of
    `observation`, which by custom are the hand's position. Where they are not, it only repeats its inputs.
    """

    def __init__(self, entries: Dict) -> None:
        self.entries = entries
        sizes = [flatdim(entry) for entry in entries.values()]
        ends = np.cumsum(sizes).tolist()
        self.slices = {
            key: slice(end - size, end) for key, size, end in zip(entries, sizes, ends, strict=True)
        }
        width = self.flatten({key: np.zeros(entry.shape or ()) for key, entry in entries.items()}).size
        super().__init__(-np.inf, np.inf, (width,), np.float32)

    @staticmethod
    def suits(space: Space[Any]) -> bool:
        return (
            isinstance(space, Dict)
            and {ACHIEVED, DESIRED, OBSERVATION} <= space.keys()
            and all(isinstance(entry, Box) for entry in space.values())
            and space[ACHIEVED].shape == space[DESIRED].shape
        )

    def flatten(self, observation: Mapping[str, Any]) -> Array:
        """One dictionary as a vector, or a dictionary of batches as (rows, width)."""
        batch = np.shape(observation[DESIRED])[: np.ndim(observation[DESIRED]) - len(self.shape_of(DESIRED))]
        flat = {key: np.reshape(observation[key], (*batch, -1)) for key in self.slices}
        shared = min(flat[ACHIEVED].shape[-1], flat[OBSERVATION].shape[-1])
        to_hand = flat[OBSERVATION][..., :shared] - flat[ACHIEVED][..., :shared]
        return np.concatenate([*flat.values(), flat[DESIRED] - flat[ACHIEVED], to_hand], -1, dtype=np.float32)

    def unflatten(self, vectors: Array) -> dict[str, Array]:
        batch = vectors.shape[:-1]
        return {key: vectors[..., at].reshape(*batch, *self.shape_of(key)) for key, at in self.slices.items()}

    def shape_of(self, key: str) -> tuple[int, ...]:
        return self.entries[key].shape or ()


class EnvGoals:
    """The `Goals` of a goal env, whose snapshots are its observations."""

    def __init__(self, space: GoalSpace, env_function: Callable[[str], Any]) -> None:
        """`env_function` gives the env's method of that name, or None."""
        self._space, self._reward = space, env_function("compute_reward")
        self._terminated = env_function("compute_terminated")

    def achieved(self, snapshots: Array) -> Array:
        return snapshots[:, self._space.slices[ACHIEVED]]

    def observe(self, snapshots: Array, goal: Array) -> Array:
        return self._space.flatten(self._space.unflatten(snapshots) | {DESIRED: self._shaped(goal)})

    def action(self, snapshots: Array, goal: Array) -> None:
        """What an action does is the same for all goals."""

    def score(self, snapshots: Array, goal: Array) -> tuple[Array, Flags]:
        """Without `compute_terminated`, a relabelled episode goes on, as in stable-baselines3."""
        goals = self._shaped(self.achieved(snapshots)), self._shaped(goal)
        ends = _for_each_row(self._terminated, *goals) if self._terminated else np.zeros(len(goal))
        return self.reward(*goals), ends.astype(bool)

    def reward(self, achieved: Array, desired: Array) -> Array:
        return _for_each_row(self._reward, achieved, desired)

    def _shaped(self, goals: Array) -> Array:
        return goals.reshape(len(goals), *self._space.shape_of(DESIRED))


def _for_each_row(function: Any, achieved: Array, desired: Array) -> Array:
    """In one call, if the env's function takes batches."""
    infos: list[dict[str, Any]] = [{} for _ in achieved]
    with suppress(LookupError, TypeError, ValueError):
        if (values := np.asarray(function(achieved, desired, infos))).shape == (len(achieved),):
            return values
    try:
        return np.array([function(*row) for row in zip(achieved, desired, infos, strict=True)]).ravel()
    except (LookupError, TypeError) as error:
        raise InputError(
            f"hindsight needs a compute_reward that depends on the two goals alone, but got {error!r}. "
            "Train with --hindsight 0."
        ) from None
