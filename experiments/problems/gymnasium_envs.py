"""Making someone else's Gymnasium env, and stepping a batch of them here or in a worker."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from reacharm.agents.parts.goal_env import EnvGoals, GoalSpace
from reacharm.common.arrays import Array, Flags
from reacharm.common.errors import InputError, MachineError
from reacharm.common.state import State
from reacharm.common.workers import Host

Env = gymnasium.Env[Any, Any]
Source = str | EnvSpec | Callable[[], Env]
Stepped = tuple[Array, Array, Flags, Flags, dict[str, Any]]
TIME_LIMIT = 10_000
"""Steps after which an episode is cut off, if the env has no limit of its own."""


def make_env(source: Source, **arguments: Any) -> WellTyped:
    if callable(source):
        env = source()
    else:
        try:
            env = gymnasium.make(source, **arguments)
        except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
            raise InputError(f"Cannot make the env {source!r}: {' '.join(str(error).split())}") from None
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"The function given as env must return one gymnasium.Env, but gave {env!r}.")
    has_limit = env.spec and env.spec.max_episode_steps
    return WellTyped(env if has_limit else gymnasium.wrappers.TimeLimit(env, TIME_LIMIT))


class WellTyped(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gives the types that the spaces promise. A home-made env may give 0 for False, or reuse one array.

    A goal env's dictionaries become vectors.
    """

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.goals: EnvGoals | None = None
        if isinstance(entries := env.observation_space, gymnasium.spaces.Dict) and GoalSpace.suits(entries):
            self.observation_space = space = GoalSpace(entries)
            self.goals = EnvGoals(
                space, lambda name: env.has_wrapper_attr(name) and env.get_wrapper_attr(name)
            )

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        return self._typed(observation), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return (
            self._typed(observation),
            float(np.asarray(reward).item()),
            bool(terminated),
            bool(truncated),
            info,
        )

    def _typed(self, observation: Any) -> Array:
        space = self.observation_space
        return (
            space.flatten(observation) if isinstance(space, GoalSpace) else np.array(observation, space.dtype)
        )


class Episodes:
    """Gymnasium envs cannot save their state, so we save each episode's seed and actions to replay."""

    def __init__(self, source: Source, count: int, snapshots: bool) -> None:
        self._envs, self._snapshots = [make_env(source) for _ in range(count)], snapshots
        self._seeds = [0] * count
        self._histories: list[list[Array]] = [[] for _ in range(count)]

    def reset(self, seeds: list[int]) -> Array:
        self._observations = np.array([self._restart(index, seed) for index, seed in enumerate(seeds)])
        return self._observations

    def step(self, actions: Array) -> Stepped:
        steps = [self._step(index, action) for index, action in enumerate(actions)]
        final, rewards, terminated, truncated = map(np.array, zip(*steps, strict=True))
        info = {"final_obs": final}
        if self._snapshots:
            info["snapshots"] = np.stack([self._observations, final], axis=1)
        self._observations = final.copy()
        for index in np.flatnonzero(terminated | truncated):
            following_seed = int(np.random.default_rng([self._seeds[index], 1]).integers(2**32))
            self._observations[index] = self._restart(int(index), following_seed)
        return self._observations, rewards, terminated, truncated, info

    def get_state(self) -> State:
        return {"seeds": self._seeds, "actions": {str(i): np.array(h) for i, h in enumerate(self._histories)}}

    def set_state(self, state: State) -> None:
        self.reset(state["seeds"])
        for index in range(len(self._envs)):
            for action in state["actions"][str(index)]:
                self._observations[index] = self._step(index, action)[0]

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _step(self, index: int, action: Array) -> tuple[Any, ...]:
        self._histories[index].append(action)
        return self._envs[index].step(action)[:4]

    def _restart(self, index: int, seed: int) -> Any:
        self._seeds[index], self._histories[index] = seed, []
        return self._envs[index].reset(seed=seed)[0]


class GymnasiumEnvs:
    """The `TrainingEnvs` of `Episodes` on a host, which simulates between `send` and `receive`."""

    def __init__(self, host: Host, source: Source, count: int, snapshots: bool = False) -> None:
        self._remote = host.create(Episodes, source, count, snapshots)
        self.get_state()  # so that an env that cannot be made there says so now

    def reset(self, *, seed: list[int]) -> tuple[Array, dict[str, Any]]:
        return self._remote.call("reset", seed), {}

    def send(self, actions: Array) -> None:
        self._remote.send("step", actions)

    def receive(self) -> Stepped:
        stepped: Stepped = self._remote.receive()
        return stepped

    def get_state(self) -> State:
        return dict(self._remote.call("get_state"))

    def set_state(self, state: State) -> None:
        self._remote.call("set_state", state)

    def close(self) -> None:
        with suppress(MachineError):  # its worker is dead, which has been said
            self._remote.call("close")
