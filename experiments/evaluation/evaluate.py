"""`evaluate`: score a run's best policy, or the user's own, on the evaluation episodes."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from reacharm.common.errors import InputError
from reacharm.common.settings import Count, Settings
from reacharm.envs.randomization import Vary
from reacharm.experiments.evaluation import results, robustness
from reacharm.experiments.evaluation.source import open_source
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.runs import validation
from reacharm.experiments.runs.config import MAX_EPISODES
from reacharm.experiments.runs.folder import open_run, unused_path
from reacharm.experiments.runs.own_code import OwnCode


class EvaluateOptions(Settings):
    episodes: Count | None = Field(None, ge=1, le=MAX_EPISODES)
    """How many episodes. If left out, as many as the run's own result has."""
    tolerance: float | None = Field(None, gt=0, le=1)
    """Score at this distance in metres instead of the run's."""
    vary: Vary | None = None
    """A range for one thing, such as mass, payload or delay, in place of all the run's ranges."""
    urdf: str | None = None
    """Simulate this file instead. The controller still goes by the run's arm, as load_policy would."""
    robustness: bool = False
    """Also score against each of those in turn, with the rest exact."""
    out: Path | None = None
    """A new folder for the figures and tables."""
    figures: Literal["png", "pdf", "svg"] = "png"
    """The format of the figures."""
    csv: bool = False
    """Also write each episode's result and trajectory."""


def default_out(run: str | Path, own: OwnCode) -> Path | None:
    """Where the command puts a run's figures. None if it has none, or may only be read."""
    folder = Path(run)
    on_arm = open_run(folder, own).arm is not None
    return unused_path(folder / "evaluation") if on_arm and os.access(folder, os.W_OK) else None


def evaluate(run: Any, **options: Any) -> dict[str, Any]:
    """The result as JSON values. `options` are those of `EvaluateOptions`; only `out` writes files.

    `run` is a run's folder. Or it is a function of a batch of observations, or a stable-baselines3 model,
    and then `options` also hold the settings of its env, such as `task` and `urdf`.
    """
    source, options = open_source(run, options, reserved={"vary"})
    options |= {"urdf": os.fspath(urdf)} if isinstance(urdf := options.get("urdf"), os.PathLike) else {}
    asked, plan = EvaluateOptions.parse(options), source.plan
    if asked.out is not None and asked.out.exists() and (asked.out.is_file() or any(asked.out.iterdir())):
        raise InputError(f"{asked.out} already exists and is not empty. Choose another --out.")
    given = {name for name, value in asked if value and name in asked.model_fields_set}
    for name in sorted(given - {"episodes"}) if plan.arm is None else ():
        raise InputError(f"{name} is for an arm's task, and this run is on {plan.config.run.env}.")
    for name in sorted(given & {"csv", "figures"}) if asked.out is None else ():
        raise InputError(f"{name} needs a folder to write to; give out as well.")

    episodes = asked.episodes or plan.config.run.evaluation_episodes
    validation.check_episodes_fit(plan, episodes)
    if asked.vary is not None:
        plan = robustness.with_variation(plan, asked.vary)
    if asked.urdf is not None:
        plan = robustness.on_other_arm(plan, asked.urdf)
    with source.runner(plan) as runner:
        problem = runner.problem
        if not isinstance(problem, ArmProblem):
            return problem.evaluate(runner.agent, episodes)
        played = problem.trajectories(runner.agent, episodes)
        arm, tolerance, caption = problem.arm, asked.tolerance or problem.tolerance, plan.config.caption
        result = results.summarise(played, problem.task, plan.config.agent.name, tolerance)
        if asked.urdf is not None:
            result["urdf"], caption = asked.urdf, f"{caption} · on {Path(asked.urdf).name}"
        if asked.robustness:
            result["robustness"] = robustness.sweep(
                plan, runner, asked.episodes or robustness.EPISODES, tolerance
            )
    if asked.out is not None:
        from reacharm.experiments.evaluation.figures import plot_misses, plot_rollout
        from reacharm.experiments.evaluation.robustness_figure import plot_robustness

        around = problem.task.config.obstacles, problem.task.scene.region
        plot_misses(asked.out / f"misses.{asked.figures}", played, tolerance, caption, *around)
        plot_rollout(asked.out / f"rollout.{asked.figures}", arm, played, 0, tolerance, caption)
        if asked.robustness:
            plot_robustness(asked.out / f"robustness.{asked.figures}", result["robustness"], caption)
        if asked.csv:
            results.write_episodes(asked.out / "episodes.csv", played, arm, tolerance)
            results.write_trajectories(asked.out / "trajectories.csv", played, arm)
    return result
