"""The replay buffer. Each env's steps stay in time order, which n-step returns and hindsight need."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reacharm.agents.agent import Transitions
from reacharm.agents.config import OffPolicyConfig
from reacharm.agents.parts.hindsight import Goals, moved_on, relabel
from reacharm.common.arrays import Array
from reacharm.common.state import State

_UNFINISHED = np.iinfo(np.int64).max
_CANDIDATES = 32  # steps looked at for each one wanted after which the achieved goal moved


class Batch[T](NamedTuple):
    """Arrays or tensors. The TD target of each row is reward + discount × the value of next_observation."""

    observation: T
    action: T
    reward: T
    """The discounted sum over a window of up to n steps."""
    next_observation: T
    """Where the window ends."""
    discount: T
    """γ to the window's length, or 0 after a terminal state. A time limit is not a terminal state."""


class ReplayBuffer:
    def __init__(self, config: OffPolicyConfig, envs: int, goals: Goals | None = None) -> None:
        self._envs, self._length = envs, max(config.replay_size // envs, 1)
        self._hindsight, self._goals = config.hindsight, goals if config.hindsight else None
        self.as_stored: Callable[[Array], Array] = np.asarray
        """Turns relabelled actions, which are the env's, into the form that the agent stores."""
        self._moved_share = config.moved_share if self._goals else 0.0
        self._powers = config.discount ** np.arange(config.n_steps + 1, dtype=np.float32)
        # Env e's step at time t is in row (t % length) * envs + e of every column.
        self._columns: dict[str, Array] = {}
        self._time = 0
        self._episode_start = np.zeros(envs, np.int64)

    def __len__(self) -> int:
        return min(self._time, self._length) * self._envs

    def add(self, step: Transitions) -> None:
        values = {name: column for name, column in step._asdict().items() if column is not None}
        values["episode_end"] = np.full(self._envs, _UNFINISHED)
        if self._moved_share:
            values["moved"] = np.zeros(self._envs, bool)
        if not self._columns:
            self._allocate(values)
        first = self._time % self._length * self._envs
        for name, column in values.items():
            self._columns[name][first : first + self._envs] = column
        for env in np.flatnonzero(step.terminated | step.truncated):
            times = np.arange(self._episode_start[env], self._time + 1)[-self._length :]
            self._columns["episode_end"][rows := self._rows(times, env)] = self._time
            if self._goals and self._moved_share:
                self._columns["moved"][rows] = moved_on(self._goals, self._columns["snapshots"][rows])
            self._episode_start[env] = self._time + 1
        self._time += 1

    def sample(self, count: int, random: np.random.Generator) -> Batch[Array]:
        """Uniform over all stored steps, but for `moved_share` of them."""
        stored = self._time * self._envs - len(self), self._time * self._envs
        picks = random.integers(*stored, count)
        if self._moved_share:
            places = random.permutation(count)[: round(self._moved_share * count)]
            candidates = random.integers(*stored, _CANDIDATES * len(places))
            moved = candidates[self._take("moved", candidates % (self._length * self._envs))][: len(places)]
            picks[places[: len(moved)]] = moved
        return self.windows(*np.divmod(picks, self._envs), random)

    def windows(self, times: Array, envs: Array, random: np.random.Generator) -> Batch[Array]:
        """The n-step windows that start at these times, of these envs."""
        first = self._rows(times, envs)
        last_time = np.minimum(self._take("episode_end", first), self._time - 1)
        window_times = times + np.arange(len(self._powers) - 1)[:, None]
        window = self._rows(np.minimum(window_times, last_time), envs)  # (steps, rows)
        observation, action = self._take("observation", first), self._take("action", first)
        rewards, terminated = self._take("reward", window), self._take("terminated", window)

        chosen = np.flatnonzero(random.random(len(times)) < self._hindsight) if self._goals else ()
        if self._goals and len(chosen):
            snapshots = self._columns["snapshots"]
            later = self._rows(random.integers(times[chosen], last_time[chosen] + 1), envs[chosen])
            before, after = snapshots[first[chosen], 0], snapshots[window.T[chosen], 1]
            relabelled = relabel(self._goals, before, after, snapshots[later, 1])
            observation[chosen], goal, rewards.T[chosen], terminated.T[chosen] = relabelled
            if (same_action := self._goals.action(before, goal)) is not None:
                action[chosen] = self.as_stored(same_action)

        # A window stops at its episode's end, at the newest step, and after a terminal state.
        counts = window_times <= last_time
        for step in range(1, len(counts)):
            counts[step] &= counts[step - 1] & ~terminated[step - 1]
        length = counts.sum(axis=0)
        end = (length - 1, np.arange(len(times)))
        next_observation = self._take("next_observation", window[end])
        if self._goals and len(chosen):
            next_observation[chosen] = self._goals.observe(snapshots[window[end][chosen], 1], goal)
        reward = (rewards * counts * self._powers[:-1, None]).sum(axis=0)
        discount = self._powers[length] * ~terminated[end]
        return Batch(observation, action, reward, next_observation, discount)

    def get_state(self) -> State:
        filled = {name: column[: len(self)] for name, column in self._columns.items()}
        return {"columns": filled, "time": self._time, "episode_start": self._episode_start}

    def set_state(self, state: State) -> None:
        self._time, self._episode_start = state["time"], state["episode_start"].copy()
        self._allocate(state["columns"])
        for name, filled in state["columns"].items():
            self._columns[name][: len(self)] = filled

    def _allocate(self, like: dict[str, Array]) -> None:
        # The system hands over memory only as it is written, so a buffer that never fills costs nothing.
        for name, rows in like.items():
            dtype = np.float32 if rows.dtype.kind == "f" else rows.dtype
            self._columns[name] = np.zeros((self._length * self._envs, *rows.shape[1:]), dtype)

    def _rows(self, times: Array, envs: Array | np.intp) -> Array:
        return np.asarray(times % self._length * self._envs + envs)

    def _take(self, name: str, rows: Array) -> Array:
        return self._columns[name].take(rows, axis=0)
