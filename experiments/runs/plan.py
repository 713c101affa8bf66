"""From what a user gave to a complete, valid run: defaults < derived from the arm < preset < file < flags."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reacharm.agents.config import AgentConfig
from reacharm.agents.registry import AGENTS
from reacharm.common.errors import InputError, unknown_name
from reacharm.common.settings import Settings
from reacharm.common.user_code import name_of
from reacharm.envs.arguments import Definition, define
from reacharm.envs.config import TaskConfig
from reacharm.envs.tasks import find_task
from reacharm.experiments.recipes import presets
from reacharm.experiments.runs.config import Config, RunConfig, Tables
from reacharm.experiments.runs.config_file import SECTIONS, read_config_file
from reacharm.experiments.runs.old_runs import with_missing_settings
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import open_arm
from reacharm.robot.loading.storage import NOTES_FILE

FIXED_SECTIONS: dict[str, type[Settings]] = {"arm": ArmConfig, "task": TaskConfig, "run": RunConfig}


@dataclass(frozen=True)
class Plan:
    config: Config
    arm: Arm | None
    own: OwnCode
    changed: frozenset[str] = frozenset()
    """The settings of [agent] and [run] that the user moved from what they would have been."""
    arm_folder: Path | None = None
    """The run that the arm was read from, if any."""

    @property
    def definition(self) -> Definition:
        """What its envs are made from. Only a run on an arm has one."""
        assert self.arm is not None and self.config.task is not None
        return define(self.arm, self.config.task, self.own.task)._replace(reward=self.own.reward)

    def with_run(self, **values: Any) -> Plan:
        """The plan with these values in `[run]`."""
        run = RunConfig.parse(dict(self.config.run) | values, "run")
        return replace(self, config=replace(self.config, run=run))


def make_plan(settings: Mapping[str, Any], file: str | Path | None = None) -> Plan:
    """`settings` are named as the flags are. `reward`, `agent` and `env` may be a user's own code."""
    flat = {name: os.fspath(value) if isinstance(value, Path) else value for name, value in settings.items()}
    code: dict[str, Any] = {
        name: flat[name] for name in ("task", "reward", "agent", "env") if callable(flat.get(name))
    }
    flat |= {name: name_of(value) for name, value in code.items()}
    from_file = read_config_file(Path(file), flat) if file is not None else {}
    for name, rival in (("target", "target_box"), ("target_box", "target")):
        if flat.get(name) is not None:
            from_file.get("task", {}).pop(rival, None)
    is_of_a_run, arm_folder = "record" in from_file, None
    if file is not None and is_of_a_run and (Path(file).parent / NOTES_FILE).exists():
        arm_folder = Path(file).parent
        # The policy's units go with the arm, unless a flag changes the task that they were derived for.
        if all(value is None for value in TaskConfig.known(flat).values()):
            from_file.setdefault("task", {})["scales"] = from_file["record"].get("scales")
    given = merge(from_file, _into_sections(flat))
    own = OwnCode(
        code.get("reward"), code.get("agent"), code.get("env", given["run"].get("env")), code.get("task")
    )

    name = given["agent"].setdefault("name", "ddpg")
    model = agent_model(name, own)
    if is_of_a_run:
        given = with_missing_settings(given, model)
    run = RunConfig.parse(given["run"], "run")
    _refuse_other_agents_settings(given["agent"], model)
    if "steps" in given["run"]:
        given["run"].setdefault("stop_when_solved", False)
    preset = presets.preset(run.preset, model, on_arm=run.env is None)
    chosen = merge(preset, given)

    arm = arm_config = task = None
    if run.env is None:
        task = TaskConfig.parse(presets.TRAINING_TASK | chosen["task"], "task")
        arm_config = ArmConfig.parse({"urdf": find_task(task, own.task).default_arm} | chosen["arm"], "arm")
        definition = define(open_arm(arm_folder) if arm_folder else dict(arm_config), task, own.task)
        arm, task = definition.arm, definition.config
        derived = presets.for_arm(definition.controller(), model)
    else:
        for setting in [*given["arm"], *given["task"]]:
            raise InputError(f"{setting} is a setting of an arm's task, which {run.env} would ignore.")
        derived = merge(presets.for_gymnasium(model), {"run": {"video": False, "stop_when_solved": False}})
    derived["agent"] = model.known(derived["agent"])
    if chosen["agent"].get("critic_sees_next_state"):
        derived["agent"]["n_steps"] = 1
    final = given if is_of_a_run else merge(derived, chosen)  # a run's config leaves nothing to derive
    agent, run = model.parse(final["agent"], "agent"), RunConfig.parse(final["run"], "run")
    usual = merge(derived, preset)
    changed = _changed(agent, usual["agent"]) | _changed(run, usual["run"])
    return Plan(Config(arm_config, task, agent, run), arm, own, changed, arm_folder)


def agent_model(name: Any, own: OwnCode) -> type[AgentConfig]:
    if own.agent is not None:
        return own.agent.Config
    if str(name).startswith("custom:"):
        raise InputError(f"The agent {name!r} is someone's own; pass its class as agent= in Python.")
    if not isinstance(name, str) or name not in AGENTS:
        raise InputError(unknown_name("agent", str(name), AGENTS))
    return AGENTS[name][0]


def merge(lower: Tables, upper: Tables) -> Tables:
    """`upper` wins, key by key, however deep the tables go."""
    return {name: _merge(lower.get(name, {}), upper.get(name, {})) for name in SECTIONS}


def _merge(lower: Any, upper: Any) -> Any:
    if isinstance(lower, dict) and isinstance(upper, dict):
        return lower | {key: _merge(lower.get(key), value) for key, value in upper.items()}
    return upper


def _into_sections(flat: Mapping[str, Any]) -> Tables:
    tables: Tables = {name: {} for name in SECTIONS}
    for name, value in flat.items():
        owners = (section for section, model in FIXED_SECTIONS.items() if name in model.model_fields)
        if value is not None and name == "task":
            tables["task"]["name"] = value
        elif value is not None:
            tables[next(owners, "agent")]["name" if name == "agent" else name] = value
    return tables


def _changed(section: Settings, usual: Mapping[str, Any]) -> frozenset[str]:
    fields = type(section).model_fields
    return frozenset(name for name, value in section if value != usual.get(name, fields[name].default))


def _refuse_other_agents_settings(values: Mapping[str, Any], model: type[AgentConfig]) -> None:
    for setting in sorted(values.keys() - model.model_fields.keys()):
        if users := [name for name, (other, _) in AGENTS.items() if setting in other.model_fields]:
            raise InputError(f"{values['name']} would ignore {setting}, which is for {', '.join(users)}.")
        for section, other in FIXED_SECTIONS.items():
            if setting in other.model_fields:
                raise InputError(f"{setting} belongs under [{section}], not [agent].")
        valid = [name for section in (model, *FIXED_SECTIONS.values()) for name in section.model_fields]
        raise InputError(unknown_name("setting", setting, valid))
