"""Plans that are valid setting by setting, and yet cannot work with these spaces or on this machine."""

import math
from itertools import pairwise

from gymnasium.spaces import Box, flatdim

from reacharm.agents.baselines.config import BaselineConfig
from reacharm.agents.config import OffPolicyConfig, QLearningConfig
from reacharm.common.errors import InputError
from reacharm.common.machine import usable_memory
from reacharm.experiments.problems.problem import Problem
from reacharm.experiments.runs.plan import Plan


def check_training(plan: Plan, problem: Problem) -> None:
    _check_nothing_is_ignored(plan, problem)
    _check_experience_fits(plan, problem)
    run = plan.config.run
    check_episodes_fit(plan, max(run.validation_episodes, run.evaluation_episodes))
    _check_device(run.device)


def check_networks_fit(plan: Plan) -> None:
    hidden = getattr(plan.config.agent, "hidden", None) or ()
    # Up to three networks, each with a target, a gradient and Adam's two averages.
    needed = 3 * 5 * 4 * sum(inputs * outputs for inputs, outputs in pairwise([1, *hidden]))
    _check_memory(needed, f"Networks with hidden = {list(hidden)} need", "Make them smaller.")


def check_episodes_fit(plan: Plan, episodes: int) -> None:
    if plan.arm is not None and plan.config.task is not None:
        samples = episodes * plan.config.task.step_limit
        _check_memory(
            samples * 8 * (3 * plan.arm.joint_count + 7), f"{episodes:,} episodes need", "Use fewer."
        )


def _check_nothing_is_ignored(plan: Plan, problem: Problem) -> None:
    reasons: dict[str, str] = {}
    if problem.goals is None:
        reasons |= dict.fromkeys(
            ("stop_when_solved", "stop_at_success"), "this env has no goal to succeed at"
        )
    if not (hindsight := getattr(plan.config.agent, "hindsight", 0)):
        reasons["moved_share"] = "it needs hindsight"
    if plan.arm is None:
        reasons["max_jitter"] = "only an arm's task measures jitter"
        reasons["video"] = "an env is filmed afterwards, with reacharm record"
    if isinstance(plan.config.agent, QLearningConfig):
        reasons["device"] = "a table always learns on the CPU"
    if plan.config.agent.name == "classical" and plan.config.task and plan.config.task.control == "position":
        reasons |= dict.fromkeys(("braking", "speed_gain"), "the servos do the braking and hold the speed")
    if plan.config.agent.name == "classical" and plan.arm and plan.definition.task.script:
        reasons |= dict.fromkeys(("braking", "stiffness", "speed_gain", "integral"), "it is for reaching")
    if plan.own.agent is None and not isinstance(problem.action_space, Box):
        reasons |= dict.fromkeys(("levels", "level_power"), "the actions are discrete already")
    if plan.own.agent is None and not isinstance(problem.observation_space, Box):
        reasons |= dict.fromkeys(("bins", "features", "feature_limit"), "the observation is discrete already")
    agent = plan.config.agent
    # Any run's config.toml holds the width of 1, and may be used for a task whose usual width is another.
    if isinstance(agent, OffPolicyConfig) and agent.loss == "squared" and agent.huber_width != 1:
        reasons["huber_width"] = "the loss is squared"
    for setting in sorted(plan.changed & reasons.keys()):
        raise InputError(f"This run would ignore {setting}: {reasons[setting]}.")
    if hindsight and problem.goals is None:
        raise InputError("hindsight needs goals, which only an arm's task and a goal env have.")
    if hindsight and plan.arm and isinstance(agent, BaselineConfig):
        raise InputError("A baseline has hindsight only on a goal env, such as reacharm.envs:ReachGoal-v0.")
    if hindsight and plan.arm and not plan.definition.controller().can_relabel:
        raise InputError("hindsight needs a goal that is just a point, with no route round obstacles.")


def _check_experience_fits(plan: Plan, problem: Problem) -> None:
    if not problem.observation_space.is_np_flattenable:
        return
    agent, actions = plan.config.agent, flatdim(problem.action_space)
    snapshots = 2 * (4 * actions + 7) if getattr(agent, "hindsight", 0) else 0
    stored = 4 * (2 * math.prod(problem.observation_space.shape or ()) + actions + snapshots + 4)
    # Up to three networks keep each layer's output and its gradient.
    activations = 3 * 2 * 4 * sum(getattr(agent, "hidden", None) or ())
    step_bytes = {"replay_size": stored, "rollout_steps": stored, "batch_size": stored + activations}
    for setting, size in step_bytes.items():
        if steps := getattr(agent, setting, None):
            _check_memory(steps * size, f"{steps:,} steps in memory need", f"Lower {setting}.")


def _check_memory(needed: float, subject: str, remedy: str) -> None:
    if needed > (memory := usable_memory()) / 2:  # loading or joining it takes as much again
        raise InputError(
            f"{subject} {needed / 1e9:,.1f} GB, over half of the {memory / 1e9:,.1f} GB here. {remedy}"
        )


def _check_device(device: str) -> None:
    if device != "cpu":
        import torch

        try:
            torch.zeros(1, device=device)
        except (AssertionError, RuntimeError) as error:
            cause = str(error).splitlines()[0].split(". ")[0]
            raise InputError(f"The device {device} cannot be used here: {cause}. Try --device cpu.") from None
