"""An arm's task as something to train on, validate and evaluate."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode

from reacharm.agents.agent import Agent, HasOwnLoop, Policy
from reacharm.agents.baselines.config import BaselineConfig
from reacharm.agents.parts.hindsight import Goals
from reacharm.common.arrays import Array, Floats
from reacharm.common.workers import Host
from reacharm.envs.hindsight import Relabeller
from reacharm.envs.rewards import REWARDS
from reacharm.envs.trajectories import Trajectories
from reacharm.envs.vector import ArmVectorEnv
from reacharm.experiments.evaluation.results import summarise, wilson_interval
from reacharm.experiments.problems.problem import EVALUATION_SEED, VALIDATION_SEED, Score, discounted
from reacharm.experiments.runs.plan import Plan

ROUND = 64
"""Episodes played side by side."""
# To count as solved, on validation episodes. Stricter than the 99% and 3 mm that we want of new episodes.
SOLVED_SUCCESS, SOLVED_ERROR = 0.998, 0.25
# Validation plays on only for a policy this successful; if it is unsteady, only for this much gain.
PROMISING, WORTHWHILE_GAIN = 0.9, 0.005
# If it can at most tie with a solved one, only with this share of that one's error.
WORTHWHILE_ERROR = 0.9


class Round(NamedTuple):
    trajectories: Trajectories
    first_observations: Array
    rewards: Floats
    """(episodes, steps), zero after the step that would have ended a training episode."""


class ArmProblem:
    def __init__(self, plan: Plan, hosts: list[Host], training: bool = False) -> None:
        """`hosts[0]` is this process."""
        self._definition, self._config, self._hosts = plan.definition, plan.config, hosts
        if not training and plan.own.reward is None and self._definition.config.reward not in REWARDS:
            self._definition = self._definition.changed(reward="dense")  # no result depends on it
        self._players: dict[int, ArmVectorEnv] = {}
        # Made now, so that the workers get ready while this process imports torch.
        self._envs = self._make_training_envs(plan) if training else self._player(1)
        self.task = self._envs.controller.task
        self.arm, self.tolerance = self.task.arm, self.task.config.tolerance
        self.observation_space: Space[Any] = self._envs.single_observation_space
        self.action_space: Space[Any] = self._envs.single_action_space
        self.goals: Goals | None = Relabeller(self._envs.controller, plan.own.reward) if training else None

    def training_envs(self) -> ArmVectorEnv:
        return self._envs

    def validate(self, agent: Agent, best: Score | None) -> Score:
        episodes, tolerance = self._config.run.validation_episodes, self.tolerance
        rounds: list[Round] = []
        for played in self.play(agent, VALIDATION_SEED, episodes):
            rounds.append(played)
            so_far = Trajectories.join([each.trajectories for each in rounds])
            success = so_far.success(tolerance)
            error = float(np.median(so_far.distance[:, -1]))
            jitter = float(so_far.jitter(self.arm.effort).mean(axis=0).max())
            steady = error <= SOLVED_ERROR * tolerance and jitter <= (self._config.run.max_jitter or np.inf)
            # More episodes are worth their time only while this may yet be the best policy so far.
            at_best = wilson_interval(episodes - int((~success).sum()), episodes)[0]
            if success.mean() < PROMISING or (best and not _may_beat(best, at_best, error, steady)):
                break
        solved = bool(steady and len(so_far) == episodes and success.mean() >= SOLVED_SUCCESS)
        rewards = np.concatenate([each.rewards for each in rounds])
        starts = np.concatenate([each.first_observations for each in rounds])
        metrics = {
            "success_rate": float(success.mean()),
            "median_error_m": error,
            "jitter": jitter,
            "episode_return": float(rewards.sum(axis=1).mean()),
            "predicted_q": float(agent.value(starts).mean()),
            "actual_return": float(discounted(rewards, self._config.agent.discount).mean()),
            "episodes": len(so_far),
        }
        # The interval's lower end ranks fairly between checkpoints that played different numbers of episodes.
        return Score(metrics, [solved, wilson_interval(int(success.sum()), len(success))[0], -error], solved)

    def evaluate(self, policy: Policy, episodes: int) -> dict[str, Any]:
        return summarise(
            self.trajectories(policy, episodes), self.task, self._config.agent.name, self.tolerance
        )

    def trajectories(
        self, policy: Policy, episodes: int, options: Mapping[str, Any] | None = None
    ) -> Trajectories:
        """The first `episodes` evaluation episodes."""
        rounds = self.play(policy, EVALUATION_SEED, episodes, options)
        return Trajectories.join([played.trajectories for played in rounds])

    def play(
        self, policy: Policy, seed: int, episodes: int, options: Mapping[str, Any] | None = None
    ) -> Iterator[Round]:
        """Full-length episodes with no noise, a round at a time. An option has a row for each episode."""
        for first in range(0, episodes, ROUND):
            envs = self._player(min(ROUND, episodes - first))
            rows = {name: values[first : first + ROUND] for name, values in (options or {}).items()}
            observations, info = envs.reset(seed=seed + first, options=rows)
            policy.reset()
            starts, rewards = observations, []
            steps, ended = [info], np.zeros(envs.num_envs, bool)
            for _ in range(envs.config.step_limit):
                actions = policy.act(observations)
                observations, reward, terminated, _, info = envs.step(actions)
                steps.append(info | {"action": np.clip(actions, -1, 1), "reward": reward})
                rewards.append(reward * ~ended)
                ended |= terminated
            yield Round(Trajectories.of(steps, envs.config), starts, np.stack(rewards, axis=1))

    def close(self) -> None:
        for envs in {self._envs, *self._players.values()}:
            envs.close()

    def _make_training_envs(self, plan: Plan) -> ArmVectorEnv:
        # In our loop this process learns while the others simulate. In an agent's own it would only wait.
        waits = isinstance(plan.config.agent, BaselineConfig) or issubclass(
            plan.own.agent or Agent, HasOwnLoop
        )
        count, threads = plan.config.run.envs, plan.config.run.threads
        first = 0 if waits and threads == 1 else threads  # the cores before this one are torch's
        # A worker with under 8 arms costs more than it saves.
        hosts = self._hosts[first : first + max(count // 8, 1)] or self._hosts[:1]
        snapshots = bool(getattr(self._config.agent, "hindsight", 0))
        seconds = max(plan.config.run.episode_fraction * (self._definition.config.episode_seconds or 0), 0.5)
        definition = self._definition.changed(episode_seconds=seconds)
        return ArmVectorEnv(count, hosts, AutoresetMode.SAME_STEP, snapshots=snapshots, definition=definition)

    def _player(self, count: int) -> ArmVectorEnv:
        if count not in self._players:
            self._players[count] = ArmVectorEnv(
                count, self._hosts, AutoresetMode.DISABLED, definition=self._definition
            )
        return self._players[count]


def _may_beat(best: Score, success_bound: float, error: float, steady: bool) -> bool:
    """`success_bound` is what a policy's rank would hold if it missed no further episode."""
    _, bound_to_beat, negative_error = best.rank
    if best.solved and success_bound == bound_to_beat:
        return steady and error < WORTHWHILE_ERROR * -negative_error
    return success_bound >= bound_to_beat + (0 if steady else WORTHWHILE_GAIN)
