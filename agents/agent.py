"""The interface between the training loop and an algorithm. Subclass `Agent` to add your own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete

from reacharm.agents.config import AgentConfig
from reacharm.agents.parts.hindsight import Goals
from reacharm.common.arrays import Array, Flags
from reacharm.common.errors import InputError
from reacharm.common.state import State


class Policy(Protocol):
    """All that evaluation and video see of an agent. Arrays have one row for each env."""

    def reset(self) -> None:
        """New episodes begin."""

    def act(self, observations: Array) -> Array:
        """The best actions, with no exploration."""


@dataclass(frozen=True)
class Setup:
    """What an agent is told of its run. The spaces are those of one env."""

    observation_space: Space[Any]
    action_space: Space[Any]
    envs: int = 1
    steps: int = 1
    """The run's budget of env steps."""
    seed: int = 0
    device: str = "cpu"
    goals: Goals | None = None

    @property
    def env_seeds(self) -> list[int]:
        return [int(seed) for seed in np.random.SeedSequence(self.seed).generate_state(self.envs)]

    def simple_observations(self, agent: str) -> Box | Discrete:
        if not isinstance(self.observation_space, Box | Discrete):
            raise InputError(f"{agent} needs Box or Discrete observations, not {self.observation_space}.")
        return self.observation_space

    def bounded_actions(self, agent: str, otherwise: str) -> Box:
        if not isinstance(space := self.action_space, Box) or not space.is_bounded():
            raise InputError(f"{agent} needs a bounded Box of actions, not {space}; try {otherwise}.")
        return space


class Transitions(NamedTuple):
    """One step of every env. At an episode's end, `next_observation` is that episode's last."""

    observation: Array
    action: Array
    reward: Array
    next_observation: Array
    terminated: Flags
    truncated: Flags
    snapshots: Array | None = None
    """For relabelling: the env's record of the moments before and after the step, (envs, 2, width)."""


class TrainingEnvs(Protocol):
    """A Gymnasium vector env that resets on the same step, with `step` split in two."""

    def reset(self, *, seed: list[int]) -> tuple[Array, dict[str, Any]]: ...
    def send(self, actions: Array) -> None: ...
    def receive(self) -> tuple[Array, Array, Flags, Flags, dict[str, Any]]: ...
    def get_state(self) -> State: ...
    def set_state(self, state: State) -> None: ...


@runtime_checkable
class HasOwnLoop(Protocol):
    """An agent from another library, which steps the envs itself. Its run cannot be resumed midway."""

    def run(self, envs: TrainingEnvs, go_on: Callable[[int], bool]) -> None:
        """Train until `go_on`, called with the env steps so far after every step, gives False."""


class Agent(ABC):
    """Each step, the loop calls `explore`, then `learn` while the envs simulate, then `remember`."""

    Config: type[AgentConfig] = AgentConfig

    def __init__(self, config: AgentConfig, setup: Setup) -> None:
        self.config, self.setup = config, setup
        self.random = np.random.default_rng(setup.seed)
        self.td_error = math.nan
        """The mean absolute TD error of the latest update, for the log."""
        self.losses: dict[str, float] = {}
        """Recent values by name, such as critic_loss. Each becomes a column of training.csv."""

    def reset(self) -> None:  # noqa: B027 (most policies have no memory)
        """New evaluation episodes begin."""

    @abstractmethod
    def act(self, observations: Array) -> Array:
        """The best actions, with no exploration."""

    @abstractmethod
    def explore(self, observations: Array, steps: int) -> Array:
        """The actions to try, after `steps` env steps of the run."""

    @abstractmethod
    def remember(self, transitions: Transitions) -> None: ...

    def learn(self, steps: int) -> None:  # noqa: B027 (an agent may learn in `remember`)
        """Improve, from what has been remembered."""

    def value(self, observations: Array) -> Array:
        """The discounted return that the agent expects from each observation, for the log."""
        return np.full(len(observations), math.nan)

    @abstractmethod
    def get_policy(self) -> State:
        """A copy of what `act` needs."""

    @abstractmethod
    def set_policy(self, policy: State) -> None: ...

    def start_from(self, policy: State, state: State) -> None:
        """Begin with another run's best policy. `state` is what its `get_state` gave last, or empty."""
        self.set_policy(policy)

    def get_state(self) -> State:
        """All that training needs to go on as if it had never stopped."""
        return {"policy": self.get_policy(), "random": self.random.bit_generator.state}

    def set_state(self, state: State) -> None:
        self.set_policy(state["policy"])
        self.random.bit_generator.state = state["random"]
