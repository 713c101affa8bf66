"""Which recipes a run gets. A recipe is a config file in this folder, with three keys of its own:

- `[[when]]`: the traits that it is for. A list, or a second table, gives alternatives.
- `priority`: all recipes that match apply, in this order and then by name. It is 0 if left out.
- `steps_factor`: multiplies the steps that the recipes before it gave.
"""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from reacharm.agents.config import AgentConfig, OffPolicyConfig, QLearningConfig
from reacharm.agents.registry import built_on
from reacharm.common.errors import InputError
from reacharm.common.machine import favours_onednn
from reacharm.common.user_code import CUSTOM
from reacharm.envs.controller import Controller
from reacharm.envs.rewards import REWARDS
from reacharm.experiments.problems.gymnasium_envs import WellTyped
from reacharm.experiments.runs.config import RunConfig, Tables, merge
from reacharm.experiments.runs.config_file import for_agent

Traits = Mapping[str, str | bool | None]

RECIPES = Path(__file__).parent
PRESETS = RECIPES / "presets"
"""These apply only when `--preset` names them."""


class Recipes(NamedTuple):
    names: tuple[str, ...]
    tables: Tables


def traits_of(controller: Controller) -> Traits:
    arm, task = controller.arm, controller.config
    return {
        "task": controller.task.recipe,
        "goal": task.goal,
        "guidance": task.guidance,
        "control": task.control,
        # So that a comparison of a user's reward with ours changes little else.
        "reward": task.reward if task.reward in REWARDS else "dense",
        "joints": "few" if arm.joint_count <= 3 else "many",
        "obstacles": bool(task.obstacles),
        "randomized": task.vary is not None,
    }


def matching(traits: Traits, agent: type[AgentConfig]) -> Recipes:
    recipes = {name: recipe for name, recipe in _read(RECIPES).items() if _is_for(recipe, traits, agent)}
    names = sorted(recipes, key=lambda name: (recipes[name].get("priority", 0), name))
    tables = merge({}, {})
    for name in names:
        if factor := recipes[name].get("steps_factor"):
            steps = int(factor * tables["run"].get("steps", RunConfig().steps))
            tables["run"] |= {"steps": steps, "validate_every": steps // 8}
        tables = merge(tables, for_agent(recipes[name], agent))
    return Recipes(tuple(names), tables)


def for_arm(controller: Controller, agent: type[AgentConfig]) -> Recipes:
    """The matching recipes, corrected by what a table cannot know."""
    names, tables = matching(traits_of(controller), agent)
    task = controller.config
    values = tables["agent"] | {"onednn": favours_onednn()}
    if task.vary is not None:
        # A return that ends before a delayed action acts teaches an arm to shake.
        values["n_steps"] = max(values.get("n_steps", 1), 1 + max(task.vary.delay or [0]))
    if task.reward not in REWARDS:
        # It may be positive. And relabelling calls it on old steps, which one with a memory would get wrong.
        values |= {"max_value": None, "hindsight": 0.0}
    if task.name.startswith(CUSTOM):
        values["max_value"] = None  # its reward may be positive too
    if not (controller.can_relabel and issubclass(agent, OffPolicyConfig)):
        values["hindsight"] = 0.0
    if issubclass(agent, QLearningConfig):
        # The table can afford one block of the observation: the velocity error, or else the tip's direction.
        block = controller.layout[controller.task.key_block]
        values |= {"features": tuple(range(block.start, block.stop)), "feature_limit": 1.0}
        values.pop("learning_rate", None)  # a network's is far too small for a table
        values["levels"] = 5 if controller.arm.joint_count <= 3 else 3
    return Recipes(names, tables | {"agent": agent.known(values)})


def for_env(env: WellTyped, agent: type[AgentConfig]) -> Recipes:
    if env.goals is None:
        return matching({"task": "gymnasium"}, agent)
    start, traits = env.reset(seed=0)[0][None], {"task": "goal-env"}
    with suppress(InputError):  # said later, if hindsight is on
        traits["reward"] = "gain" if env.goals.score(start, env.goals.achieved(start))[0].any() else "cost"
    names, tables = matching(traits, agent)
    return Recipes(names, tables | {"agent": agent.known(tables["agent"] | {"onednn": favours_onednn()})})


def preset(name: str, agent: type[AgentConfig]) -> Tables:
    presets = {each: recipe for each, recipe in _read(PRESETS).items() if _is_for(recipe, {}, agent)}
    if name not in presets:
        theirs = f"its presets are {', '.join(presets)}" if presets else "it has none"
        raise InputError(f"This agent has no preset {name!r}; {theirs}.")
    return for_agent(presets[name], agent)


def _is_for(recipe: Mapping[str, Any], traits: Traits, agent: type[AgentConfig]) -> bool:
    traits = {**traits, "agent": built_on(agent)}
    return any(
        all(traits.get(key) in (want if isinstance(want, list) else [want]) for key, want in when.items())
        for when in recipe["when"]
    )


@cache
def _read(folder: Path) -> dict[str, dict[str, Any]]:
    return {path.stem: tomllib.loads(path.read_text("utf-8")) for path in sorted(folder.glob("*.toml"))}
