"""Where the policy that `evaluate` or `record` plays comes from: a run's folder, or the user's own code."""

import os
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
from gymnasium.spaces import Dict

from reacharm.agents.agent import Policy
from reacharm.agents.config import AgentConfig
from reacharm.common.errors import InputError, unknown_name
from reacharm.common.user_code import name_of
from reacharm.envs.arguments import Definition, read_arguments
from reacharm.envs.config import TaskConfig
from reacharm.envs.goal_observation import GOAL_ENV_DEFAULTS, GoalObserver
from reacharm.experiments.evaluation.own_policy import as_policy, is_model
from reacharm.experiments.problems.runner import Runner
from reacharm.experiments.runs.config import Config, RunConfig
from reacharm.experiments.runs.folder import open_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import Plan
from reacharm.robot.config import ArmConfig

_ENV_SETTINGS = {"task", "arm", *ArmConfig.model_fields, *TaskConfig.model_fields}


class Source(NamedTuple):
    plan: Plan
    policy: Path | Policy
    """A run's folder stands for its best policy."""

    def runner(self, plan: Plan, cores: int | None = None) -> AbstractContextManager[Runner[Any]]:
        """`plan` is this one's, or a variation of it."""
        if isinstance(self.policy, Path):
            return Runner.for_playing(self.policy, plan, cores)
        return Runner.for_policy(self.policy, plan, cores)


@dataclass(frozen=True)
class _GoalEnvPlan(Plan):
    @property
    def definition(self) -> Definition:
        return super().definition._replace(is_goal_env=True)


def open_source(
    given: Any, options: Mapping[str, Any], reserved: Collection[str]
) -> tuple[Source, dict[str, Any]]:
    """The source, and the options that it leaves to the caller.

    A user's policy takes the settings of `gymnasium.make`, except for the caller's `reserved` names.
    """
    if isinstance(given, str | os.PathLike):
        own, others = OwnCode.split(options)
        return Source(open_run(Path(given), own), Path(given)), others
    others = {name: value for name, value in options.items() if value is not None}
    settings = {name: others.pop(name) for name in [*others] if name in _ENV_SETTINGS - {*reserved}}
    is_goal_env = is_model(given) and isinstance(given.observation_space, Dict)
    if "env" in others:
        task, is_goal_env = _task_of(others.pop("env"))
        settings = {"task": task} | settings
    definition = read_arguments((GOAL_ENV_DEFAULTS if is_goal_env else {}) | settings)
    controller = definition.controller()
    observations = GoalObserver(controller).space if is_goal_env else controller.observation_space
    policy = as_policy(given, observations, controller.action_space)

    config = Config(ArmConfig(), definition.config, AgentConfig(name=name_of(given)), RunConfig())
    own = OwnCode(definition.reward, task=definition.task)
    return Source((_GoalEnvPlan if is_goal_env else Plan)(config, definition.arm, own), policy), others


def _task_of(env: Any) -> tuple[str, bool]:
    """For the id of one of our envs: its task, and whether it is a goal env."""
    ours = {id: spec for id, spec in gymnasium.registry.items() if "reacharm.envs." in str(spec.entry_point)}
    if (name := str(env).removeprefix("reacharm.envs:")) not in ours:
        raise InputError(unknown_name("env id", name, ours))
    return ours[name].kwargs["task"], str(ours[name].entry_point).endswith(":GoalEnv")
