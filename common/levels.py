"""A Box of actions cut into levels, for agents that choose among a few actions."""

import math

import numpy as np
from gymnasium.spaces import Box

from reacharm.common.arrays import Array
from reacharm.common.errors import InputError

MAX_COMBINATIONS = 4096


class Levels:
    def __init__(self, space: Box, count: int, power: float = 1.0) -> None:
        """`count` levels for each dimension. A `power` above 1 packs them closer around the middle."""
        if len(space.shape) != 1 or not space.is_bounded():
            raise InputError(f"Only a flat, bounded Box can be cut into levels, not {space}.")
        even = np.linspace(-1, 1, count)[:, None]
        fraction = (1 + np.sign(even) * abs(even) ** power) / 2
        self.values = (space.low + fraction * (space.high - space.low)).astype(space.dtype)
        """(levels, dimensions)"""
        self.counts = (count,) * space.shape[0]

    def to_box(self, indices: Array) -> Array:
        """The actions (..., dimensions) for level numbers of the same shape."""
        return np.asarray(self.values[indices, np.arange(len(self.counts))])

    def to_indices(self, actions: Array) -> Array:
        return np.asarray(abs(actions[..., None, :] - self.values).argmin(axis=-2))


def combinations(counts: tuple[int, ...]) -> int:
    """How many actions a flat list of every combination has. Refuses more than can be explored."""
    total = math.prod(counts)
    if total > MAX_COMBINATIONS:
        raise InputError(
            f"A flat head would have {' × '.join(map(str, counts))} = {total:,} actions, and over "
            f"{MAX_COMBINATIONS:,} cannot be explored. Use fewer levels, or dqn with one head a joint."
        )
    return total
