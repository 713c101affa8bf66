"""Any Gymnasium env as something to train on, validate and evaluate."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from reacharm.agents.agent import Agent, Policy
from reacharm.agents.baselines.config import BaselineConfig
from reacharm.agents.parts.goal_env import GoalSpace
from reacharm.agents.parts.hindsight import Goals
from reacharm.common.arrays import Array
from reacharm.common.errors import InputError
from reacharm.common.workers import Host
from reacharm.experiments.evaluation.results import wilson_interval
from reacharm.experiments.problems.gymnasium_envs import GymnasiumEnvs, Source, make_env
from reacharm.experiments.problems.problem import EVALUATION_SEED, VALIDATION_SEED, Score, discounted
from reacharm.experiments.runs.plan import Plan

ROUND = 5
"""Episodes played side by side. Each needs an env of its own, which may take 100 MB."""
PROMISING, FAIR_TRIAL = 0.7, 20
"""After that many episodes, validation plays on only for a policy that is this successful."""


class Episode(NamedTuple):
    first_observation: Array
    rewards: list[float]
    success: bool | None
    """A goal env's `is_success` at the last step."""


class GymnasiumProblem:
    def __init__(self, plan: Plan, hosts: list[Host]) -> None:
        self._config, self._hosts, self._source = plan.config, hosts, plan.own.env_for(plan.config.run.env)
        self._to_close = ExitStack()
        self._players = [self._to_close.enter_context(make_env(self._source))]
        self.observation_space = self._players[0].observation_space
        self.action_space = self._players[0].action_space
        self.goals: Goals | None = self._players[0].goals
        if self.goals:
            self._players[0].reset(seed=0)  # its compute_reward may need what a reset sets up

    def training_envs(self) -> GymnasiumEnvs:
        source: Source = self._source
        agent = self._config.agent
        if isinstance(source, str):  # a worker's registry lacks what this process has added
            source = gymnasium.registry.get(source.rpartition(":")[2], source)
        arguments = source, self._config.run.envs, bool(getattr(agent, "hindsight", 0))
        try:
            # In a baseline's own loop, this process would only wait for a worker.
            envs = GymnasiumEnvs(self._hosts[0 if isinstance(agent, BaselineConfig) else -1], *arguments)
        except InputError:  # it cannot be carried to another process
            envs = GymnasiumEnvs(self._hosts[0], *arguments)
        return self._to_close.enter_context(closing(envs))

    def validate(self, agent: Agent, best: Score | None) -> Score:
        played: list[Episode] = []
        for episodes in self._rounds(agent, VALIDATION_SEED, self._config.run.validation_episodes):
            played += episodes
            success = _success(played)
            if len(played) >= FAIR_TRIAL and success.get("success_rate", 1.0) < PROMISING:
                break
        returns = [discounted(np.array(each.rewards), self._config.agent.discount) for each in played]
        metrics = {
            "episode_return": float(np.mean([sum(each.rewards) for each in played])),
            "predicted_q": float(agent.value(np.array([each.first_observation for each in played])).mean()),
            "actual_return": float(np.mean(returns)),
            "episodes": len(played),
        }
        if not success:
            return Score(metrics, [metrics["episode_return"]], solved=False)
        rate, rank = success["success_rate"], [success["success_interval"][0], metrics["episode_return"]]
        return Score({"success_rate": rate} | metrics, rank, solved=rate == 1)

    def evaluate(self, policy: Policy, episodes: int) -> dict[str, Any]:
        played = [each for group in self._rounds(policy, EVALUATION_SEED, episodes) for each in group]
        returns = [sum(each.rewards) for each in played]
        return {
            "agent": self._config.agent.name,
            "env": self._config.run.env,
            "episodes": episodes,
            "mean_return": float(np.mean(returns)),
            "std_return": float(np.std(returns)),
            **_success(played),
        }

    def close(self) -> None:
        self._to_close.close()

    def _rounds(self, policy: Policy, seed: int, episodes: int) -> Iterator[list[Episode]]:
        while len(self._players) < min(episodes, ROUND):
            self._players.append(self._to_close.enter_context(make_env(self._source)))
        for first in range(0, episodes, ROUND):
            envs = self._players[: episodes - first]
            observations = [env.reset(seed=seed + first + index)[0] for index, env in enumerate(envs)]
            played = [Episode(observation, [], None) for observation in observations]
            running = set(range(len(envs)))
            policy.reset()
            while running:
                actions = policy.act(np.array(observations))
                for index in sorted(running):
                    observations[index], reward, terminated, truncated, info = envs[index].step(
                        actions[index]
                    )
                    played[index].rewards.append(reward)
                    if self.goals and "is_success" in info:
                        played[index] = played[index]._replace(success=bool(info["is_success"]))
                    if terminated or truncated:
                        running.remove(index)
            yield played


def _success(played: list[Episode]) -> dict[str, Any]:
    """Empty for an env that does not tell."""
    if all(each.success is None for each in played):
        return {}
    count = sum(bool(each.success) for each in played)
    return {"success_rate": count / len(played), "success_interval": [*wilson_interval(count, len(played))]}


class GoalPolicy(NamedTuple):
    """What `load_policy` gives for a goal env."""

    agent: Policy
    space: GoalSpace

    def reset(self) -> None:
        self.agent.reset()

    def act(self, observations: Mapping[str, Array]) -> Array:
        """From a dictionary of batches, as a vector env gives."""
        return self.agent.act(self.space.flatten(observations))
