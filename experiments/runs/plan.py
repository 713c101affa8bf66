"""From what a user gave to a complete, valid run: defaults < recipes < preset < file < flags."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reacharm.agents.config import AgentConfig
from reacharm.agents.registry import AGENTS
from reacharm.common.errors import InputError, unknown_name
from reacharm.common.settings import Settings
from reacharm.common.user_code import CUSTOM
from reacharm.envs.arguments import Definition, define, run_named_by
from reacharm.envs.config import TaskConfig
from reacharm.envs.tasks import find_task
from reacharm.experiments.problems.gymnasium_envs import make_env
from reacharm.experiments.recipes import choosing
from reacharm.experiments.runs.config import SECTIONS, Config, RunConfig, Tables, merge, same
from reacharm.experiments.runs.config_file import check_fits_run, code_in, for_agent, read_config_file
from reacharm.experiments.runs.old_runs import with_missing_settings
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import open_arm
from reacharm.robot.loading.storage import NOTES_FILE

FIXED_SECTIONS: dict[str, type[Settings]] = {"arm": ArmConfig, "task": TaskConfig, "run": RunConfig}
TRAINING_TASK = {"terminate_on_success": False, "frame": "task"}
"""An episode that goes on after arrival teaches holding."""


@dataclass(frozen=True)
class Plan:
    config: Config
    arm: Arm | None
    own: OwnCode
    arm_folder: Path | None = None
    """The run that the arm was read from, if any."""
    changed: frozenset[str] = frozenset()
    """The settings of [agent] and [run] that the user moved from what they would have been."""
    recipes: tuple[str, ...] = ()
    """The names of those that a new run's settings came from."""
    object_folder: Path | None = None
    """The run whose copy of the object's mesh is used, if any."""
    simulated_arm: Arm | None = None
    """What is simulated in place of `arm`, which stays the controller's model."""

    @property
    def definition(self) -> Definition:
        """What its envs are made from. Only a run on an arm has one."""
        assert self.arm is not None and self.config.task is not None
        kind, task = find_task(self.config.task, self.own.task), self.config.task
        if self.object_folder and task.has_mesh:
            task = task.model_copy(update={"object": str(self.object_folder)})
        task = kind.fit(task, self.arm)
        return Definition(self.arm, task, kind, self.own.reward, simulated_arm=self.simulated_arm)

    def with_run(self, **values: Any) -> Plan:
        """The plan with these values in `[run]`."""
        run = RunConfig.parse(dict(self.config.run) | values, "run")
        return replace(self, config=replace(self.config, run=run))


def make_plan(
    settings: Mapping[str, Any], file: str | Path | None = None, inherited: Tables | None = None
) -> Plan:
    """`settings` are named as the flags are, and may hold a user's own code. `inherited` are below `file`."""
    flags = {name: os.fspath(each) if isinstance(each, Path) else each for name, each in settings.items()}
    flags = {name: value for name, value in flags.items() if value is not None}
    path = Path(file or "")
    from_file = read_config_file(path) if file is not None else {}
    own, flags = OwnCode.split(code_in(from_file, path) | flags)
    flags |= own.names
    name = flags.get("agent", merge(inherited or {}, from_file)["agent"].get("name", "ddpg"))
    model = agent_model(name, own)
    if inherited:
        from_file |= merge(inherited | {"agent": model.known(inherited["agent"])}, from_file)

    arm_folder, is_of_a_run = saved_arm(from_file, path), "record" in from_file
    if is_of_a_run:
        from_file = with_missing_settings(from_file, model)
        check_fits_run(path, from_file, flags)
        # The policy's units go with the arm, unless a flag changes the task that they were derived for.
        if arm_folder and not TaskConfig.known(flags):
            from_file.setdefault("task", {})["scales"] = from_file["record"].get("scales")
    given = _overridden(for_agent(from_file, model), flags | {"agent": name})
    _refuse_other_agents_settings(given["agent"], model)
    run = RunConfig.parse(given["run"], "run")
    preset = {} if run.preset is None else choosing.preset(run.preset, model)
    chosen = merge(preset, given)

    arm = arm_config = task = None
    if run.env is None:
        task = TaskConfig.parse(TRAINING_TASK | chosen["task"], "task")
        arm_config = ArmConfig.parse({"urdf": find_task(task, own.task).default_arm} | chosen["arm"], "arm")
        arm_folder = arm_folder or run_named_by(arm_config)
        definition = define(open_arm(arm_folder) if arm_folder else dict(arm_config), task, own.task)
        arm, task = definition.arm, definition.config
        recipes, derived = choosing.for_arm(definition.controller(), model)
    else:
        for setting in [*given["arm"], *given["task"]]:
            raise InputError(f"{setting} is a setting of an arm's task, which {run.env} would ignore.")
        with make_env(own.env_for(run.env)) as env:
            recipes, derived = choosing.for_env(env, model)
    if chosen["agent"].get("critic_sees_next_state"):
        derived["agent"]["n_steps"] = 1
    final = given if is_of_a_run else merge(derived, chosen)  # a run's config leaves nothing to derive
    agent, run = model.parse(final["agent"], "agent"), RunConfig.parse(final["run"], "run")
    usual = merge(derived, preset)
    changed = _changed(agent, usual["agent"]) | _changed(run, usual["run"])
    config = Config(arm_config, task, agent, run)
    return Plan(config, arm, own, arm_folder, changed, () if is_of_a_run else recipes)


def agent_model(name: Any, own: OwnCode) -> type[AgentConfig]:
    if own.agent is not None:
        return own.agent.Config
    if str(name).startswith(CUSTOM):
        raise InputError(
            f"The agent {name!r} is someone's own code. If you trust it, give it again: "
            "--agent FILE.py:CLASS, or agent= in Python."
        )
    if not isinstance(name, str) or name not in AGENTS:
        raise InputError(unknown_name("agent", str(name), AGENTS))
    return AGENTS[name][0]


def saved_arm(tables: Tables, path: Path) -> Path | None:
    """The folder of the arm that is saved beside a run's config, whose `[arm]` is then only a record."""
    return path.parent if "record" in tables and (path.parent / NOTES_FILE).exists() else None


def _overridden(from_file: Tables, flags: Mapping[str, Any]) -> Tables:
    for name, rival in (("target", "target_box"), ("target_box", "target")):
        if name in flags:
            from_file["task"].pop(rival, None)
    from_flags: Tables = {name: {} for name in SECTIONS}
    for name, value in flags.items():
        owners = (section for section, model in FIXED_SECTIONS.items() if name in model.model_fields)
        section, key = (name, "name") if name in ("task", "agent") else (next(owners, "agent"), name)
        from_flags[section][key] = value
    given = merge(from_file, from_flags)
    if "steps" in given["run"]:
        given["run"].setdefault("stop_when_solved", False)
    return given


def _changed(section: Settings, usual: Mapping[str, Any]) -> frozenset[str]:
    usual = {name: field.default for name, field in type(section).model_fields.items()} | dict(usual)
    return frozenset(name for name, value in section if not same(value, usual[name]))


def _refuse_other_agents_settings(values: Mapping[str, Any], model: type[AgentConfig]) -> None:
    for setting in sorted(values.keys() - model.model_fields.keys()):
        if users := [name for name, (other, _) in AGENTS.items() if setting in other.model_fields]:
            raise InputError(f"{values['name']} would ignore {setting}, which is for {', '.join(users)}.")
        for section, other in FIXED_SECTIONS.items():
            if setting in other.model_fields:
                raise InputError(f"{setting} belongs under [{section}], not [agent].")
        valid = [name for section in (model, *FIXED_SECTIONS.values()) for name in section.model_fields]
        raise InputError(unknown_name("setting", setting, valid))
