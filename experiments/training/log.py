"""The dense log in training.csv: what the agent earns while it explores, and its losses. It only watches."""

import math
from collections import deque
from itertools import islice
from typing import Any

import numpy as np

from reacharm.agents.agent import Agent, TrainingEnvs
from reacharm.common.arrays import Array, Flags
from reacharm.common.state import State

FEWEST_STEPS, SPACING = 100, 0.005
"""Rows are this many env steps apart, or this part of the steps so far. So a long run's log stays small."""
LONGEST_EPISODE = 100_000


class TrainingLog:
    """It stands between the agent and its envs, so that it sees the rewards under any library's loop."""

    def __init__(self, agent: Agent, envs: TrainingEnvs) -> None:
        self._agent, self._envs, count = agent, envs, agent.setup.envs
        self.reset, self.send, self.get_state, self.set_state = (
            envs.reset,
            envs.send,
            envs.get_state,
            envs.set_state,
        )
        self.rows: list[dict[str, float]] = []
        self._rewards: deque[float] = deque(maxlen=LONGEST_EPISODE)
        """The mean over the envs at each step, the newest first."""
        self._ended: list[float] = []
        """The returns of the episodes that have ended since the latest row."""
        self._returns, self._ages = np.zeros(count), np.zeros(count, int)
        self._lengths = np.zeros(count, int)
        """Of each env's latest whole episode."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._envs, name)

    def receive(self) -> tuple[Array, Array, Flags, Flags, dict[str, Any]]:
        _, rewards, terminated, truncated, _ = step = self._envs.receive()
        self._rewards.appendleft(sum(rewards.tolist()) / len(rewards))
        self._returns += rewards
        self._ages += 1
        if np.count_nonzero(ended := terminated | truncated):
            self._ended += self._returns[ended].tolist()
            self._lengths[ended] = self._ages[ended]
            self._returns[ended], self._ages[ended] = 0.0, 0
        return step

    def note(self, steps: int, seconds: float, now: bool = False) -> None:
        """Add a row if one is due, or if it is wanted `now`."""
        latest = self.rows[-1]["steps"] if self.rows else 0
        if steps - latest < (1 if now else max(FEWEST_STEPS, SPACING * latest)):
            return
        # All envs may end their episodes together, and seldom. A window of one episode's length moves on
        # at every step, and equals their mean return whenever they do end.
        known = self._lengths[self._lengths > 0]
        window = round(known.sum() / len(known)) if len(known) else 0
        rewards = [*islice(self._rewards, int(steps - latest) // len(self._ages))]
        self.rows.append(
            {
                "steps": steps,
                "seconds": round(seconds, 3),
                "reward": sum(rewards) / len(rewards) if rewards else math.nan,
                "running_return": sum(islice(self._rewards, window)) if window else math.nan,
                "episodes": len(self._ended),
                "episode_return": sum(self._ended) / len(self._ended) if self._ended else math.nan,
                "td_error": self._agent.td_error,
                **self._agent.losses,
            }
        )
        self._ended = []

    def checkpoint(self) -> State:
        arrays = {"returns": self._returns, "ages": self._ages, "lengths": self._lengths}
        recent = {"rewards": np.array(self._rewards), "ended": self._ended, "losses": self._agent.losses}
        return arrays | recent | {"rows": self.rows}

    def restore(self, state: State) -> None:
        self._returns[:], self._ages[:], self._lengths[:] = state["returns"], state["ages"], state["lengths"]
        self._rewards.extend(state["rewards"].tolist())
        self.rows, self._ended, self._agent.losses = state["rows"], state["ended"], state["losses"]

    def join_midway(self) -> None:
        """For a checkpoint from before there was such a log. Nothing is known of the episodes under way."""
        self._returns[:], self._ages[:] = math.nan, -LONGEST_EPISODE
