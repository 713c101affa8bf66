"""What the training loop needs of whatever is being learned: an arm, or any Gymnasium env."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import Space

from reacharm.agents.agent import Agent, Policy, TrainingEnvs
from reacharm.agents.parts.hindsight import Goals
from reacharm.common.arrays import Array

# Episode i of each kind has this seed plus i. Training's seeds are below 2**32, so no two kinds meet.
COLLECTION_SEED, VALIDATION_SEED, EVALUATION_SEED = 2**42, 2**41, 2**40


class Score(NamedTuple):
    """A checkpoint's validation."""

    metrics: dict[str, float]
    rank: list[float]
    """Higher is better; later entries break ties."""
    solved: bool


class Problem(Protocol):
    observation_space: Space[Any]
    action_space: Space[Any]
    goals: Goals | None

    def training_envs(self) -> TrainingEnvs: ...

    def validate(self, agent: Agent, best: Score | None) -> Score:
        """Score the agent on the validation episodes, giving up early if it cannot beat `best`."""

    def evaluate(self, policy: Policy, episodes: int) -> dict[str, Any]:
        """The result on the evaluation episodes, as JSON values."""

    def close(self) -> None: ...


def discounted(rewards: Array, discount: float) -> Array:
    """The return of each row of rewards (..., steps)."""
    return np.asarray(rewards @ discount ** np.arange(rewards.shape[-1]))
