"""`train --init RUN`: a new run that begins with another's choices and weights."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reacharm.agents.agent import Agent
from reacharm.common.errors import InputError, damaged_if_wrong
from reacharm.common.state import State, is_finite, load_state
from reacharm.common.user_code import CUSTOM
from reacharm.envs.arguments import define
from reacharm.envs.config import TaskConfig
from reacharm.experiments.runs.config import Tables
from reacharm.experiments.runs.config_file import by_flag, read_config_file
from reacharm.experiments.runs.folder import CHECKPOINT, POLICY, file_in, open_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import Plan
from reacharm.robot.config import ArmConfig

_NETWORK = {"name", "hidden", "layer_norm", "normalize_observations", "head", "dueling", "levels"}
_DERIVED = {"scales", "episode_seconds", "servo_stiffness", "servo_damping", "vary", "tolerance", "guidance"}
_DERIVED |= {"angle_tolerance", "target_speed", "object", "object_size", "object_friction"}


def inherited_settings(settings: Mapping[str, Any], file: str | Path | None) -> Tables:
    """What a new run takes from the run that `init` names, where `settings` and `file` do not say."""
    tables = {} if file is None else read_config_file(Path(file))
    given = by_flag(tables) | {name: value for name, value in settings.items() if value is not None}
    if not isinstance(init := given.get("init"), str | Path) or "record" in tables:
        return {}
    own = OwnCode.split(settings)[0]
    old = _open(Path(init), own)
    inherited = {"agent": old.config.agent.model_dump(include=_NETWORK)}
    if old.config.arm is None or "env" in given:
        return inherited | {"run": old.config.run.model_dump(include={"env"}, exclude_none=True)}
    arm = old.config.arm.model_dump(exclude_defaults=True)
    if "urdf" in given:
        arm = old.config.arm.for_file(str(given["urdf"]))
    elif not given.keys() & {"task", "goal", *ArmConfig.model_fields}:  # these change how a file is read
        arm = {"urdf": str(init)}
    return inherited | {"arm": arm, "task": _chosen(old)}


def load_weights(agent: Agent, plan: Plan) -> None:
    """Those of the run that the plan's `init` names: its best policy, and its last critics."""
    folder = Path(str(plan.config.run.init))
    if not (path := file_in(folder, POLICY)).exists():
        raise InputError(f"{folder} has no {POLICY} to start from.")
    policy = load_state(path)
    if _shapes(policy) != _shapes(agent.get_policy()):
        old, new = _outline(_open(folder, plan.own)), _outline(plan)
        raise InputError(f"The weights of {folder} do not fit: they are for {old}, and this run has {new}.")
    with damaged_if_wrong(folder, "or its networks are of another kind"):
        checkpoint = file_in(folder, CHECKPOINT)
        state = load_state(checkpoint)["loop"].get("agent", {}) if checkpoint.exists() else {}
        if not is_finite(policy):
            raise ValueError("its policy holds a NaN or an infinity")
        agent.start_from(policy, state)


def _open(folder: Path, own: OwnCode) -> Plan:
    """With the user's code, which the new run need not share with this one."""
    plan = open_run(folder, OwnCode(agent=own.agent))
    is_own_task = plan.config.task is not None and plan.config.task.name.startswith(CUSTOM)
    return replace(plan, own=OwnCode(agent=own.agent, task=own.task if is_own_task else None))


def _chosen(old: Plan) -> dict[str, Any]:
    """Its task's settings, less those that merely followed from its arm and so must follow anew."""
    assert old.arm is not None and old.config.task is not None
    saved = old.config.task.model_dump(exclude_none=True, exclude={"scales"})
    choices = {name: value for name, value in saved.items() if name not in _DERIVED}
    usual = define(old.arm, TaskConfig.parse(choices), old.own.task).config.model_dump(exclude_none=True)
    own_values = {name: value for name, value in saved.items() if value != usual.get(name)}
    return {"history": False} | choices | own_values


def _shapes(state: State) -> dict[str, Any]:
    return {name: _shapes(part) if isinstance(part, dict) else np.shape(part) for name, part in state.items()}


def _outline(plan: Plan) -> str:
    """What decides the shapes of a policy's weights."""
    agent = plan.config.agent
    network = f"{agent.name} with hidden layers {list(getattr(agent, 'hidden', []))}"
    if plan.arm is None:
        return f"{network} on {plan.config.run.env}"
    controller = plan.definition.controller()
    (inputs,), (outputs,) = controller.observation_space.shape, controller.action_space.shape
    task = f"{controller.config.name} by {plan.arm.joint_count} joints"
    return f"{network} on {task} ({inputs} observations, {outputs} actions)"
