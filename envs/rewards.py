"""Rewards. Each maps the outcome of a step, for a batch of arms, to named terms that add up to the reward."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.envs.checks import finite_array
from reacharm.envs.config import Scales

if TYPE_CHECKING:
    from reacharm.envs.tasks.task import Task

REST_SPEED = 0.1
"""Metres a second below which the tip, or an object, is at rest."""


@dataclass
class Outcome:
    """Where a step left the arms: a `Snapshot`, and how near that is to the goal. One row for each arm."""

    q: Floats
    qd: Floats
    tip: Floats
    tip_velocity: Floats
    """Relative to the target, if that moves."""
    objects: Floats
    object_velocity: Floats
    action: Floats
    torque_change: Floats
    contact: Flags
    touching: Flags
    gripped: Flags
    target: Floats
    """The point (arms, 3)."""
    distance: Floats
    """Metres to the target from the tip, or from the object that is to be moved, (arms,)."""
    speed: Floats
    """That point's, in metres a second, (arms,)."""
    task: Task
    scales: Scales
    tolerance: float
    angle: Floats | None = None
    """Radians from the tip's orientation to a pose goal's, (arms,)."""
    time_to_go: Floats | None = None
    """Each joint's distance from the joint goal in seconds, (arms, joints); None with no guidance."""
    course: Floats | None = None
    """The reference velocity: the joint speeds that lead to the joint goal, as parts of `scales.speed`."""

    @property
    def is_success(self) -> Flags:
        """Within the tolerance, at rest, and meeting the task's other conditions, (arms,)."""
        arrived = (self.distance <= self.tolerance) & (self.speed < REST_SPEED)
        return arrived if (conditions := self.task.conditions(self)) is None else arrived & conditions


type Terms = Mapping[str, Floats]
Reward = Callable[[Outcome], Terms | Floats]


def length_of(vectors: Floats) -> Floats:
    """Along the last axis. Several times quicker than `np.linalg.norm` on small arrays."""
    return np.sqrt(np.vecdot(vectors, vectors))  # type: ignore[no-any-return]


def nearness(error: Floats, near: float, far: float) -> Floats:
    """0 with no error (arms, n) and -1 at `far`. Halving the error pays the same all the way to `near`."""
    return np.log1p(length_of(error) / near) / -math.log1p(far / near)


def dense(outcome: Outcome) -> dict[str, Floats]:
    """The task's own shaped reward."""
    return outcome.task.reward(outcome)


def distance(outcome: Outcome) -> Terms:
    return {"tip": -outcome.distance}


def sparse(outcome: Outcome) -> Terms:
    within, conditions = outcome.distance <= outcome.tolerance, outcome.task.conditions(outcome)
    return {"arrival": (within if conditions is None else within & conditions) - 1.0}


REWARDS: dict[str, Callable[[Outcome], Terms]] = {"dense": dense, "distance": distance, "sparse": sparse}


def find_reward(name: str, own: Reward | None) -> Callable[[Outcome], Terms]:
    """The reward of that name, or else the user's `own`, which is checked at every call."""
    if own is None:
        if name not in REWARDS:
            raise InputError(f"{unknown_name('reward', name, REWARDS)} Give your own as FILE.py:NAME.")
        return REWARDS[name]

    def checked(outcome: Outcome) -> Terms:
        arrays: dict[str, Any] = {k: v.copy() for k, v in vars(outcome).items() if isinstance(v, np.ndarray)}
        terms = own(replace(outcome, **arrays))  # copies, as it may write to them
        named = terms if isinstance(terms, Mapping) else {"custom": terms}
        return {key: finite_array("reward", term, outcome.distance.shape) for key, term in named.items()}

    return checked
