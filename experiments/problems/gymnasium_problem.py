"""Any Gymnasium env as something to train on, validate and evaluate."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from reacharm.agents.agent import Agent, Policy
from reacharm.agents.parts.hindsight import Goals
from reacharm.common.arrays import Array, Flags
from reacharm.common.errors import InputError
from reacharm.common.state import State
from reacharm.experiments.problems.problem import EVALUATION_SEED, VALIDATION_SEED, Score, discounted
from reacharm.experiments.runs.plan import Plan

Env = gymnasium.Env[Any, Any]
TIME_LIMIT = 10_000
"""Steps after which an episode is cut off, if the env has no limit of its own."""
ROUND = 20


def make_env(plan: Plan, **arguments: Any) -> Env:
    source = plan.own.env or plan.config.run.env or ""
    if plan.own.env is None and ":" in str(source):
        # Gymnasium would import whatever stands before the colon.
        raise InputError(
            f"This run's env {source!r} is someone's own code. If you trust it, give --env or env= again."
        )
    env = _make_registered(source, arguments) if isinstance(source, str) else source()
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"The function given as env must return one gymnasium.Env, but gave {env!r}.")
    return env if env.spec and env.spec.max_episode_steps else gymnasium.wrappers.TimeLimit(env, TIME_LIMIT)


def _make_registered(name: str, arguments: dict[str, Any]) -> Env:
    try:
        return gymnasium.make(name, **arguments)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        raise InputError(f"Cannot make the env {name!r}: {' '.join(str(error).split())}") from None


class WellTyped(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gives the types that the spaces promise. A home-made env may give 0 for False, or reuse one array."""

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        return np.array(observation, self.observation_space.dtype), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        observation = np.array(observation, self.observation_space.dtype)
        return observation, float(np.asarray(reward).item()), bool(terminated), bool(truncated), info


class GymnasiumProblem:
    goals: Goals | None = None

    def __init__(self, plan: Plan) -> None:
        self._config = plan.config
        self._made: list[Env] = []

        def make() -> Env:
            self._made.append(WellTyped(make_env(plan)))
            return self._made[-1]

        self._make = make
        self._players = [make()]
        self.observation_space = self._players[0].observation_space
        self.action_space = self._players[0].action_space

    def training_envs(self) -> ReplayableEnvs:
        return ReplayableEnvs(self._make, self._config.run.envs)

    def validate(self, agent: Agent, best: Score | None) -> Score:
        starts, rewards = self._play(agent, VALIDATION_SEED, self._config.run.validation_episodes)
        mean_return = float(np.mean([episode.sum() for episode in rewards]))
        metrics = {
            "episode_return": mean_return,
            "predicted_q": float(agent.value(starts).mean()),
            "actual_return": float(
                np.mean([discounted(each, self._config.agent.discount) for each in rewards])
            ),
            "episodes": len(rewards),
        }
        return Score(metrics, [mean_return], solved=False)

    def evaluate(self, policy: Policy, episodes: int) -> dict[str, Any]:
        returns = [episode.sum() for episode in self._play(policy, EVALUATION_SEED, episodes)[1]]
        return {
            "agent": self._config.agent.name,
            "env": self._config.run.env,
            "episodes": episodes,
            "mean_return": float(np.mean(returns)),
            "std_return": float(np.std(returns)),
        }

    def close(self) -> None:
        for env in self._made:
            env.close()

    def _play(self, policy: Policy, seed: int, episodes: int) -> tuple[Array, list[Array]]:
        """Each episode's first observation, and its rewards."""
        self._players += [self._make() for _ in range(min(episodes, ROUND) - len(self._players))]
        starts: list[Any] = []
        rewards: list[Array] = []
        for first in range(0, episodes, ROUND):
            envs = self._players[: episodes - first]
            observations = [env.reset(seed=seed + first + index)[0] for index, env in enumerate(envs)]
            starts += observations
            earned: list[list[float]] = [[] for _ in envs]
            running = set(range(len(envs)))
            policy.reset()
            while running:
                actions = policy.act(np.array(observations))
                for index in sorted(running):
                    observations[index], reward, terminated, truncated, _ = envs[index].step(actions[index])
                    earned[index].append(float(reward))
                    if terminated or truncated:
                        running.remove(index)
            rewards += map(np.array, earned)
        return np.array(starts), rewards


class ReplayableEnvs:
    """Gymnasium envs cannot save their state, so we save each episode's seed and actions to replay."""

    def __init__(self, make: Callable[[], Env], count: int) -> None:
        self._envs = [make() for _ in range(count)]
        self._seeds = [0] * count
        self._histories: list[list[Array]] = [[] for _ in range(count)]

    def reset(self, *, seed: list[int]) -> tuple[Array, dict[str, Any]]:
        return np.array([self._restart(index, own) for index, own in enumerate(seed)]), {}

    def send(self, actions: Array) -> None:
        for history, action in zip(self._histories, actions, strict=True):
            history.append(action)

    def receive(self) -> tuple[Array, Array, Flags, Flags, dict[str, Any]]:
        steps = [env.step(history[-1])[:4] for env, history in zip(self._envs, self._histories, strict=True)]
        final, rewards, terminated, truncated = map(np.array, zip(*steps, strict=True))
        observations = final.copy()
        for index in np.flatnonzero(terminated | truncated):
            following_seed = int(np.random.default_rng([self._seeds[index], 1]).integers(2**32))
            observations[index] = self._restart(int(index), following_seed)
        return observations, rewards, terminated, truncated, {"final_obs": final}

    def get_state(self) -> State:
        return {"seeds": self._seeds, "actions": {str(i): np.array(h) for i, h in enumerate(self._histories)}}

    def set_state(self, state: State) -> None:
        self.reset(seed=state["seeds"])
        for index, env in enumerate(self._envs):
            self._histories[index] = list(state["actions"][str(index)])
            for action in self._histories[index]:
                env.step(action)

    def _restart(self, index: int, seed: int) -> Any:
        self._seeds[index], self._histories[index] = seed, []
        return self._envs[index].reset(seed=seed)[0]
