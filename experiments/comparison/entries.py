"""Who races: from agents, config files and finished runs to named entries with a plan each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reacharm.agents.agent import Agent
from reacharm.agents.baselines.config import OffPolicyBaselineConfig
from reacharm.agents.baselines.matching import COUNTERPARTS, matched
from reacharm.common.errors import InputError
from reacharm.common.user_code import load_code
from reacharm.experiments.runs.folder import RESULT, open_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import Plan, make_plan

AgentChoice = str | type[Agent]
"""A name, NAME:PRESET, or a user's own class or FILE.py:CLASS."""


@dataclass(frozen=True)
class Entry:
    name: str
    plan: Plan
    finished: tuple[Path, ...] = ()
    """Runs that were trained elsewhere. An entry that has them needs no others."""

    @property
    def folder_name(self) -> str:
        return re.sub(r"[^\w-]+", "-", self.name.lower())[:100]


def from_agent(agent: AgentChoice, settings: Mapping[str, Any]) -> Entry:
    if not isinstance(agent := load_code(agent), str):
        return Entry(agent.__name__, make_plan({**settings, "agent": agent}))
    name, _, preset = agent.partition(":")
    return Entry(agent, make_plan({**settings, "agent": name, "preset": preset or None}))


def from_file(path: Path, settings: Mapping[str, Any]) -> Entry:
    # Every run calls its own config.toml.
    name = path.resolve().parent.name if path.name == "config.toml" else path.stem
    return Entry(name, make_plan(settings, path))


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
        plan = (baselines.get(counterpart) or from_agent(counterpart, settings)).plan
        assert isinstance(plan.config.agent, OffPolicyBaselineConfig)
        ours, theirs = matched(plan.config.agent, plan.config.run.envs)
        config = replace(plan.config, agent=ours if name in COUNTERPARTS else theirs)
        result.append(Entry(entry.name, replace(plan, config=config).with_run(preset=None)))
    return result


def check_names(entries: Sequence[Entry]) -> None:
    taken: set[str] = set()
    for entry in entries:
        if not entry.name.isprintable():
            raise InputError(f"The name {entry.name!r} has characters that cannot be shown; rename it.")
        if entry.folder_name in taken:
            raise InputError(f"Two entries are named {entry.name}, or nearly so; drop or rename one.")
        taken.add(entry.folder_name)
