"""Who races: from agents, config files and finished runs to named entries with a plan each."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reacharm.agents.agent import Agent
from reacharm.agents.baselines.config import OffPolicyBaselineConfig
from reacharm.agents.baselines.matching import COUNTERPARTS, matched
from reacharm.common.errors import InputError
from reacharm.common.user_code import load_code, name_of
from reacharm.envs.config import TaskConfig
from reacharm.experiments.comparison import words
from reacharm.experiments.runs.folder import RESULT, open_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import Plan, make_plan

AgentChoice = str | type[Agent]
"""A name, NAME:PRESET, or a user's own class or FILE.py:CLASS."""
type Contender = AgentChoice | tuple[AgentChoice, Mapping[str, Any]]
"""An agent, or a variant of it: "AGENT,SETTING=VALUE,..." or a pair of the agent and its settings."""


@dataclass(frozen=True)
class Entry:
    name: str
    plan: Plan
    finished: tuple[Path, ...] = ()
    """Runs that were trained elsewhere. An entry that has them needs no others."""
    tuning: str = words.NOT_STATED
    """The search that its settings came from."""
    changes: Mapping[str, Any] = field(default_factory=dict)
    """What makes it a variant."""

    @property
    def folder_name(self) -> str:
        return re.sub(r"[^\w-]+", "-", self.name.lower())[:100]


def from_agent(contender: Contender, settings: Mapping[str, Any]) -> Entry:
    agent, changes = _variant(contender)
    if isinstance(agent := load_code(agent), str):
        name, (kind, _, preset) = agent, agent.partition(":")
        chosen: dict[str, Any] = {"agent": kind, "preset": preset or None}
    else:
        name, chosen = getattr(agent, "__name__", ""), {"agent": agent}
    if not changes:
        return Entry(name, plan := make_plan({**settings, **chosen}), tuning=words.tuning_of_defaults(plan))

    name += "".join(
        f",{key}={name_of(value) if callable(value) else value}" for key, value in changes.items()
    )
    name = name.replace(", ", ",").replace("=None", "=none")
    try:
        plan = make_plan({**settings, **chosen, **changes})
        plan = _without(plan, [key for key, value in changes.items() if value is None])
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None
    return Entry(
        name,
        plan,
        tuning=f"Not stated for the change. Before it: {words.tuning_of_defaults(plan)}",
        changes=changes,
    )


def _variant(contender: Contender) -> tuple[AgentChoice, dict[str, Any]]:
    if isinstance(contender, tuple):
        if len(contender) != 2 or not isinstance(contender[1], Mapping):
            raise InputError(f"A variant is an agent and a dictionary of settings, but got {contender!r}.")
        agent, changes = contender[0], dict(contender[1])
    elif isinstance(contender, str):
        agent, *parts = re.split(r"\s*,\s*(?=[\w-]+\s*=)", contender)  # not at the commas of a list
        if {",", "="} & {*agent.rpartition(".py:")[2]}:
            raise InputError(
                f"Write a variant as AGENT,SETTING=VALUE, such as ddpg,n_steps=3, not {contender!r}."
            )
        pairs = (part.partition("=") for part in parts)
        changes = {key.strip().replace("-", "_"): _value(text.strip()) for key, _, text in pairs}
        changes |= {
            key: None
            for key, value in changes.items()
            if value == "none" and key not in TaskConfig.model_fields
        }
    else:
        agent, changes = contender, {}
    if "agent" in changes:
        raise InputError("A variant cannot change the agent; give the other as an entry of its own.")
    return agent, changes


def _value(text: str) -> Any:
    """As in a config file, but a word needs no quotes."""
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    return text


def _without(plan: Plan, names: Sequence[str]) -> Plan:
    """To `make_plan`, None means that the recipes decide. Here it switches a hyperparameter off."""
    agent = plan.config.agent
    optional = [name for name, each in type(agent).model_fields.items() if each.default is None]
    for name in sorted(set(names) - set(optional)):
        raise InputError(f"{name} cannot be none.")
    return replace(plan, config=replace(plan.config, agent=agent.model_copy(update=dict.fromkeys(names))))


def from_file(path: Path, settings: Mapping[str, Any]) -> Entry:
    # Every run calls its own config.toml.
    name = path.resolve().parent.name if path.name == "config.toml" else path.stem
    return Entry(name, make_plan(settings, path), tuning=words.tuning_of_file(path))


def from_runs(folders: Sequence[Path]) -> list[Entry]:
    """Runs that differ only in their seeds are one entry, named after the first."""
    entries: list[Entry] = []
    seen: list[Plan] = []
    for folder in folders:
        plan = open_run(folder, OwnCode())
        if plan.arm is None:
            raise InputError(f"{folder} is a run on {plan.config.run.env}; compare ranks runs on an arm.")
        if not (folder / RESULT).is_file():
            raise InputError(f"{folder} has no {RESULT} yet. Finish it: reacharm train --resume {folder}")
        if any(plan.config == other.config for other in seen):
            raise InputError(f"{folder} has the same settings and seed as another of the runs; give one.")
        seen.append(plan)
        for index, entry in enumerate(entries):
            if plan.with_run(seed=entry.plan.config.run.seed).config == entry.plan.config:
                entries[index] = replace(entry, finished=(*entry.finished, folder))
                break
        else:
            whole = folder.resolve()
            # An earlier comparison keeps its runs in NAME/seed-N.
            name = whole.parent.name if whole.name.startswith("seed-") else whole.name
            entries.append(Entry(name, plan, (folder,)))
    return entries


def match_pairs(entries: Sequence[Entry], settings: Mapping[str, Any]) -> list[Entry]:
    """Each of our agents takes the settings of its counterpart among `entries`, or else its defaults."""
    baselines: dict[str, Entry] = {}
    for entry in entries:
        name = entry.plan.config.agent.name
        if name in COUNTERPARTS.values() and name not in baselines:
            baselines[name] = entry
        elif not (entry.name == name and name in COUNTERPARTS):
            raise InputError(
                f"--matched takes {', '.join(COUNTERPARTS)} by name, and one counterpart of each from "
                f"stable-baselines3, which sets both sides; {entry.name} is neither."
            )
    result = []
    for entry in entries:
        name = entry.plan.config.agent.name
        counterpart = COUNTERPARTS.get(name, name)
        source = baselines.get(counterpart) or from_agent(counterpart, settings)
        plan, tuning = (
            source.plan,
            f"That of {source.name}: {source.tuning}" if name in COUNTERPARTS else source.tuning,
        )
        assert isinstance(plan.config.agent, OffPolicyBaselineConfig)
        ours, theirs = matched(plan.config.agent, plan.config.run.envs)
        config = replace(plan.config, agent=ours if name in COUNTERPARTS else theirs)
        result.append(replace(entry, plan=replace(plan, config=config).with_run(preset=None), tuning=tuning))
    return result


def check_names(entries: Sequence[Entry]) -> None:
    taken: set[str] = set()
    for entry in entries:
        if not entry.name.isprintable():
            raise InputError(f"The name {entry.name!r} has characters that cannot be shown; rename it.")
        if entry.folder_name in taken:
            raise InputError(f"Two entries are named {entry.name}, or nearly so; drop or rename one.")
        taken.add(entry.folder_name)
