"""`compare`: train what is still missing, then report on all of it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat

from reacharm.common.errors import InputError, damaged_if_wrong, say
from reacharm.common.files import write_json
from reacharm.common.settings import Count
from reacharm.experiments.comparison import entries as lineup
from reacharm.experiments.comparison.entries import Contender, Entry
from reacharm.experiments.comparison.same_task import check_same, differences, scored_task
from reacharm.experiments.comparison.words import task_in_words
from reacharm.experiments.jobs.executors import Executor, ExecutorOptions, as_finished, open_executor
from reacharm.experiments.jobs.job import unpack
from reacharm.experiments.jobs.timed_run import for_timing, job_for, split_settings
from reacharm.experiments.runs.config import MAX_EPISODES
from reacharm.experiments.runs.folder import open_run, sole_writer
from reacharm.experiments.runs.plan import Plan

PAIRS = ("ddpg", "sb3-ddpg", "dqn", "sb3-dqn")
DEFAULT_SECONDS, MATCHED_STEPS = 60.0, 100_000
TASK_FILE, RESULTS = "task.json", "results.json"


class CompareOptions(ExecutorOptions):
    out: Path = Path("runs/comparison")
    """The comparison's folder. Given again, it picks up where it stopped."""
    seeds: int = Field(5, ge=1, le=1000)
    """How many runs of each, with seeds from 0."""
    steps: Count | None = Field(None, ge=1, le=10**10)
    """An equal budget of env steps. If left out, each has the steps of its own settings."""
    seconds: PositiveFloat | None = None
    """An equal budget of wall time. If neither budget is given, a minute."""
    matched: bool = False
    """Give ours the hyperparameters and updates of their stable-baselines3 counterparts, with no extras."""
    validate_every: Count | None = Field(None, ge=1)
    """Env steps between checkpoints. If left out, a twentieth of a run's steps."""
    validation_episodes: Count | None = Field(None, ge=1, le=MAX_EPISODES)
    """Episodes that validate a checkpoint."""
    evaluation_episodes: Count | None = Field(None, ge=1, le=MAX_EPISODES)
    """Episodes that score a run."""
    video: bool = True
    """Film them side by side for the report."""

    def budget(self) -> dict[str, Any]:
        if self.steps or self.seconds:
            return self.model_dump(include={"steps", "seconds"}, exclude_none=True)
        return {"steps": MATCHED_STEPS} if self.matched else {"seconds": DEFAULT_SECONDS}


@dataclass(frozen=True)
class Compared:
    folder: Path
    results: dict[str, Any]
    """What results.json holds."""


@dataclass(frozen=True)
class _Run:
    name: str
    plan: Plan
    folder: Path


def compare(
    agents: Sequence[Contender] = (),
    configs: Sequence[str | Path] = (),
    runs: Sequence[str | Path] = (),
    quiet: bool = False,
    **settings: Any,
) -> Compared:
    """Race agents and config files, beside runs that are already finished, and write the report.

    An agent is a name, NAME:PRESET, FILE.py:CLASS or a subclass of `Agent`. A variant of one is
    "AGENT,SETTING=VALUE" or (agent, {setting: value}). `settings` are those of `CompareOptions`, the arm and
    the task. A run that fails is listed under "failures", and stops no other.
    """
    options, shared = split_settings(CompareOptions, settings)
    entries = _entries(_listed(agents), _listed(configs), _listed(runs), options, shared)
    tasks = {entry.name: scored_task(entry.plan) for entry in entries if not entry.finished}
    tasks |= {str(run): scored_task(entry.plan, run) for entry in entries for run in entry.finished}
    check_same(tasks)
    task, folder = next(iter(tasks.values())), options.out
    _check_folder(folder, tasks)
    for one, other in combinations(entries, 2):
        if other.changes and (one.plan.config, one.plan.own) == (other.plan.config, other.plan.own):
            say(f"warning: {other.name} has the very settings of {one.name}.", quiet)
    planned = [
        _Run(entry.name, entry.plan.with_run(seed=seed), folder / entry.folder_name / f"seed-{seed}")
        for seed in range(options.seeds)  # seed by seed, so that a slow spell of the machine falls on all
        for entry in entries
        if not entry.finished
    ]

    with open_executor(options) as executor:
        folder.mkdir(parents=True, exist_ok=True)
        with sole_writer(folder):
            missing = [run for run in planned if not _is_finished(run)]
            write_json(folder / TASK_FILE, task)
            say(f"Comparing in {folder}: {len(missing)} of {len(planned)} runs to go.", quiet)
            failures = _train_all(missing, executor, quiet)

            # Imported late, as matplotlib and scipy would slow down --help.
            from reacharm.experiments.comparison.report import write_report
            from reacharm.experiments.comparison.summary import summarise_entry

            folders = {
                entry.name: list(entry.finished)
                or [run.folder for run in planned if run.name == entry.name and run.folder.exists()]
                for entry in entries
            }
            summaries = {
                entry.name: summarise_entry(entry, folders[entry.name], failures.get(entry.name, {}))
                for entry in entries
            }
            conditions = options.budget() | options.model_dump(include={"cores", "matched"})
            results: dict[str, Any] = {
                "task": task,
                "conditions": conditions if planned else None,
                "agents": summaries,
            }
            results["description"] = task_in_words(entries[0].plan)
            write_json(folder / RESULTS, results)
            say("Writing the report.", quiet)
            write_report(folder, results, entries, options.video)
    return Compared(folder, results)


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | Path | type) else list(given)


def _entries(
    agents: Sequence[Contender],
    configs: Sequence[str | Path],
    runs: Sequence[str | Path],
    options: CompareOptions,
    shared: dict[str, Any],
) -> list[Entry]:
    if not (agents or configs or runs):
        agents = PAIRS if options.matched or shared.get("guidance") == "none" else (*PAIRS, "classical")
    elif not (agents or configs):
        training = options.model_fields_set - {"out", "video"} | shared.keys()
        for name in sorted(training):
            raise InputError(f"Finished runs keep their settings, so {name} would be ignored.")
    entries = [lineup.from_agent(agent, shared) for agent in agents]
    entries += [lineup.from_file(Path(path), shared) for path in configs]
    if options.matched:
        entries = lineup.match_pairs(entries, shared)
    judging = {"cores", "validate_every", "validation_episodes", "evaluation_episodes"}
    equal = {"seconds": None, "stop_at_success": None, "keep_policies": True} | options.budget()
    equal |= options.model_dump(include=judging, exclude_none=True)
    entries = [_for_race(entry, equal) for entry in entries]
    entries += lineup.from_runs([Path(run) for run in runs])
    lineup.check_names(entries)
    return entries


def _for_race(entry: Entry, equal: dict[str, Any]) -> Entry:
    plan = for_timing(entry.plan, **equal, seed=0)
    for name, _, _ in differences(dict(entry.plan.config.run), dict(plan.config.run)):
        if name in entry.changes:
            raise InputError(f"The race sets {name} for all, so {entry.name} cannot have its own.")
    return replace(entry, plan=plan)


def _check_folder(folder: Path, tasks: dict[str, dict[str, Any]]) -> None:
    if (path := folder / TASK_FILE).is_file():
        with damaged_if_wrong(path, "so choose another --out"):
            earlier = dict(json.loads(path.read_bytes()))
        check_same({f"the comparison already in {folder}": earlier} | tasks)
    elif folder.is_file() or any(not path.name.startswith((".lock", ".draft-")) for path in folder.glob("*")):
        raise InputError(f"{folder} already exists and is not a comparison. Choose another --out.")


def _is_finished(run: _Run) -> bool:
    """A run's folder appears only once it is finished."""
    if not run.folder.exists():
        return False
    earlier, now = open_run(run.folder, run.plan.own).config.tables(), run.plan.config.tables()
    for section in ("task", "agent", "run"):  # the task's checksum covers the arm, wherever its file now lies
        for name, then, value in differences(earlier[section], now[section]):
            raise InputError(
                f"{run.folder} was trained with {name} = {then}, not {value}. Choose another --out."
            )
    return True


def _train_all(runs: Sequence[_Run], executor: Executor, quiet: bool) -> dict[str, dict[str, str]]:
    """Returns why runs failed, by entry and seed."""
    failures: dict[str, dict[str, str]] = {}
    ended = as_finished(executor, ((run, job_for(run.plan)) for run in runs))
    for count, (run, future) in enumerate(ended, start=1):
        seed, outcome = str(run.plan.config.run.seed), "done"
        try:
            files = future.result()
        except Exception as error:  # whatever it was, the other runs go on
            failures.setdefault(run.name, {})[seed] = str(error) or type(error).__name__
            outcome = f"failed: {failures[run.name][seed]}"
        else:
            unpack(files, run.folder)
        say(f"[{count}/{len(runs)}] {run.name}, seed {seed}: {outcome}", quiet)
    return failures
