"""One run of a race or a search as a job. Its clock starts with its process."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from reacharm.common.errors import InputError
from reacharm.common.files import write_json
from reacharm.common.machine import processor_name
from reacharm.common.settings import Settings
from reacharm.common.state import load_state
from reacharm.envs.config import TaskConfig
from reacharm.experiments.jobs.job import Job
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.problems.problem import EVALUATION_SEED
from reacharm.experiments.problems.runner import Runner
from reacharm.experiments.runs.folder import CHECKPOINT, create_run, kept_policy, open_run, read_metrics
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import Plan
from reacharm.experiments.training.train import resume
from reacharm.robot.config import ArmConfig
from reacharm.robot.inspection import weakness

TIMING = "timing.json"
TARGET = 0.95
FAR_OFF = 0.8
"""A policy that validates below this is not worth scoring: one at 95% would, under once in 10,000 times."""
VALIDATIONS = 20
"""How often a run is validated, so that a short one is timed as finely as a long one."""
_NEVER = 1e9


def split_settings[Options: Settings](
    model: type[Options], settings: Mapping[str, Any]
) -> tuple[Options, dict[str, Any]]:
    """A command's own options, and the settings of the arm and the task."""
    shared = ArmConfig.model_fields.keys() | TaskConfig.model_fields.keys() | {"task"}
    given = {name: value for name, value in settings.items() if value is not None}
    options = model.parse({name: value for name, value in given.items() if name not in shared})
    return options, {name: value for name, value in given.items() if name in shared}


def for_timing(plan: Plan, **values: Any) -> Plan:
    """The plan with nothing in it that costs time but learning, and then with `values` in `[run]`."""
    if plan.arm is None:
        raise InputError(f"Runs are timed on an arm's task only, not on {plan.config.run.env}.")
    if problem := weakness(plan.arm):
        raise InputError(problem)
    every = max(values.get("steps", plan.config.run.steps) // VALIDATIONS, 1)
    lean = {"stop_when_solved": False, "checkpoint_seconds": _NEVER, "video": False, "validate_every": every}
    return plan.with_run(**lean | values)


def job_for(plan: Plan) -> Job:
    """It takes the prepared arm along, and gives back a finished run."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = create_run(plan, Path(scratch, "run"))
        return Job.of(partial(_train_and_time, plan.own), folder, plan.config.run.cores or 1)


def _train_and_time(own: OwnCode, folder: Path, started: float) -> None:
    resume(folder, quiet=True, started=started, **own.parts)
    (folder / CHECKPOINT).unlink(missing_ok=True)  # the replay buffer, which is most of what travels back
    plan = open_run(folder, own)
    if plan.config.run.keep_policies:
        row = first_to_reach_target(folder, plan)
        times = {"seconds_to_95": row and row["seconds"], "steps_to_95": row and int(row["steps"])}
        write_json(folder / TIMING, times | {"processor": processor_name()})


def first_to_reach_target(folder: Path, plan: Plan) -> dict[str, float] | None:
    """The row of metrics.csv whose policy is the first to score 95% on the evaluation episodes."""
    episodes = plan.config.run.evaluation_episodes
    with Runner.for_playing(folder, plan, plan.config.run.cores) as runner:
        problem = runner.problem
        assert isinstance(problem, ArmProblem)
        for row in read_metrics(folder):
            if row["success_rate"] < FAR_OFF:
                continue
            runner.agent.set_policy(load_state(kept_policy(folder, int(row["steps"]))))
            misses = 0
            for played in problem.play(runner.agent, EVALUATION_SEED, episodes):
                misses += int((~played.trajectories.success(problem.tolerance)).sum())
                if (episodes - misses) / episodes < TARGET:
                    break
            else:
                return row
    return None
