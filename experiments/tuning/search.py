"""`tune`: try settings, and write the best as a file for `train --config`."""

import json
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import tomli_w
from pydantic import Field, PositiveFloat

from reacharm.common.errors import InputError, RunError, say
from reacharm.common.files import check_output, write_text
from reacharm.common.settings import Count
from reacharm.common.user_code import CUSTOM
from reacharm.experiments.comparison.entries import AgentChoice
from reacharm.experiments.comparison.same_task import scored_task
from reacharm.experiments.jobs.executors import Executor, ExecutorOptions, as_finished, open_executor
from reacharm.experiments.jobs.job import Job, JobFailed, unpack
from reacharm.experiments.jobs.timed_run import TARGET, for_timing, job_for, split_settings
from reacharm.experiments.runs.config import MAX_EPISODES, Tables
from reacharm.experiments.runs.config_file import read_config_file
from reacharm.experiments.runs.folder import read_metrics
from reacharm.experiments.runs.plan import Plan, make_plan
from reacharm.experiments.tuning import objective
from reacharm.experiments.tuning.spaces import point_of, settings_at, space_for

if TYPE_CHECKING:
    from reacharm.experiments.tuning.study import Study

FIRST_SEED = 1000
"""Of the trials' runs. `compare` counts from 0, so it doesn't reuse a seed that the winner was lucky with."""


class TuneOptions(ExecutorOptions):
    out: Path | None = None
    """A .toml file for the best settings, runs/tuned/AGENT.toml if left out. Given again, it goes on."""
    config: Path | None = None
    """A TOML file with the settings to start from."""
    trials: int = Field(40, ge=1, le=100_000)
    """How many settings to try, those of earlier calls included."""
    seeds: int = Field(1, ge=1, le=100)
    """Runs for each trial, whose values are averaged."""
    seconds: PositiveFloat = 45.0
    """The most wall time that a run may take."""
    success: float = Field(TARGET, gt=0, le=1)
    """The success rate on validation episodes that is to be reached soonest."""
    steps: Count | None = Field(None, ge=1, le=10**10)
    """Every run's steps. If left out, they are searched too, as they set the learning rate's decay."""
    validation_episodes: Count = Field(256, ge=1, le=MAX_EPISODES)
    """Episodes that validate a checkpoint."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of the search."""


@dataclass(frozen=True)
class Tuned:
    file: Path
    result: dict[str, Any]
    """The best trial's number, value, outcome and settings, and the first trial's value and outcome."""
    command: str
    """What trains with the file."""


def tune(agent: AgentChoice | None = None, quiet: bool = False, **settings: Any) -> Tuned:
    """Search for the settings that reach success soonest. The first trial has the current ones.

    `settings` are those of `TuneOptions`, the arm and the task.
    """
    options, fixed = split_settings(TuneOptions, settings)
    if find_spec("optuna") is None:
        raise InputError("tune needs Optuna: pip install optuna")
    from reacharm.experiments.tuning.study import open_study

    search = _Search(options, fixed | {"agent": agent, "steps": options.steps})
    start = search.plan_at({})
    space = space_for(start.config)
    if options.steps:
        del space["steps"]
    name = start.config.agent.name
    out = options.out or Path("runs", "tuned", f"{name.removeprefix(CUSTOM)}.toml")
    check_output(out, [".toml"])
    journal = out.with_suffix(".trials.jsonl")
    if out.exists() and not journal.exists():
        raise InputError(f"{out} already exists, and is not from a search. Choose another --out.")

    with open_executor(options) as executor, open_study(journal, space, options.seed) as study:
        study.begin(search.setup(start), point_of(start.config))
        for report in search.run(study, executor):
            search.write_best(study, out)
            say(report, quiet)
        first, best = min(study.finished(), key=lambda trial: trial.number), study.optuna.best_trial
        if best.user_attrs["failed"]:
            raise RunError(f"Every trial {best.user_attrs['outcome']}")
        search.write_best(study, out)
        result = {
            "agent": name,
            "trials": len(study.finished()),
            "best": {"trial": best.number, "value": best.value, "outcome": best.user_attrs["outcome"]},
            "first": {"trial": first.number, "value": first.value, "outcome": first.user_attrs["outcome"]},
            "settings": settings_at(best.params),
        }
    return Tuned(out, result, shlex.join(["reacharm", "train", "--config", str(out), *start.own.flags]))


@dataclass(frozen=True)
class _Search:
    options: TuneOptions
    fixed: Mapping[str, Any]

    def plan_at(self, point: Mapping[str, Any], seed: int = FIRST_SEED) -> Plan:
        options = self.options
        return for_timing(
            self._untimed_plan_at(point),
            **options.model_dump(include={"cores", "seconds", "validation_episodes"}),
            seed=seed,
            stop_at_success=options.success,
            keep_policies=False,
            evaluation_episodes=1,  # a run must end with an evaluation, which nothing here reads
        )

    def setup(self, start: Plan) -> dict[str, Any]:
        """As JSON gives it back."""
        tables = start.config.tables()
        del tables["task"]["scales"]
        options = self.options.model_dump(include={"seeds", "steps"})
        setup = tables["task"] | scored_task(start) | tables["agent"] | tables["run"] | options
        return dict(json.loads(json.dumps(setup)))

    def run(self, study: Study, executor: Executor) -> Iterator[str]:
        """Gives a line for each trial as it ends."""
        options = self.options

        def jobs() -> Iterator[tuple[Any, Job]]:
            # Asked for only when there is room to run it, so that it learns from all that has ended.
            for _ in range(options.trials - len(study.finished())):
                trial = study.ask()
                for seed in range(FIRST_SEED, FIRST_SEED + options.seeds):
                    yield trial, job_for(self.plan_at(trial.params, seed))

        outcomes: dict[int, list[objective.Outcome]] = {}
        for trial, future in as_finished(executor, jobs()):
            runs = outcomes.setdefault(trial.number, [])
            runs.append(self._outcome(future.result))
            if len(runs) == options.seeds:
                value, words = fmean(run.value for run in runs), "; ".join(run.words for run in runs)
                study.tell(trial, value, words, all(run.failed for run in runs))
                yield (
                    f"[{len(study.finished())}/{options.trials}] trial {trial.number}: {words} "
                    f"(value {value:.1f}, best {study.optuna.best_value:.1f})"
                )

    def write_best(self, study: Study, out: Path) -> None:
        """What the user set and what was searched. The rest still comes from the recipes."""
        best = study.optuna.best_trial
        if best.user_attrs["failed"]:
            return
        chosen = {name: value for name, value in self.fixed.items() if value is not None}
        chosen |= settings_at(best.params) | {"name": None}
        given = read_config_file(self.options.config) if self.options.config else {}
        plan = self._untimed_plan_at(best.params)
        tables: Tables = {}
        for section, values in plan.config.tables().items():
            names = chosen.keys() | given.get(section, {}).keys()
            if kept := {name: value for name, value in values.items() if name in names}:
                tables[section] = kept
        if plan.arm_folder is not None:
            tables["arm"] = {"urdf": str(plan.arm_folder.absolute())}
        elif (urdf := Path(tables.get("arm", {}).get("urdf", ""))).is_file():
            tables["arm"]["urdf"] = str(urdf.absolute())
        note = f"# Trial {best.number}, the best of {len(study.finished())} by reacharm tune.\n\n"
        write_text(out, note + tomli_w.dumps(tables))

    def _untimed_plan_at(self, point: Mapping[str, Any]) -> Plan:
        return make_plan({**self.fixed, **settings_at(point)}, self.options.config)

    def _outcome(self, result: Callable[[], bytes]) -> objective.Outcome:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                unpack(result(), folder := Path(scratch, "run"))
            except JobFailed as error:  # such as by diverging, which the search should learn to avoid
                return objective.failure(str(error), self.options.seconds)
            return objective.outcome_of(read_metrics(folder), self.options.success, self.options.seconds)
