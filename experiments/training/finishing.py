"""The end of a run: its result, its curves and its video."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from reacharm.common.files import write_text
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.problems.runner import Runner
from reacharm.experiments.runs.config import Config
from reacharm.experiments.runs.folder import CURVES, RESULT, VIDEO
from reacharm.experiments.training.monitor import Monitor

FILMED_EPISODES = 3


def finish(folder: Path, config: Config, runner: Runner, monitor: Monitor) -> dict[str, Any]:
    """Score the best policy, then draw its curves while another core films it. It may be done twice."""
    monitor.save_best()
    runner.agent.set_policy(monitor.best_policy)
    result = runner.problem.evaluate(runner.agent, config.run.evaluation_episodes)
    write_text(folder / RESULT, json.dumps(result, indent=2) + "\n")

    filming, video = None, (folder / VIDEO).absolute()
    # The monitor removes the video of a policy that it has beaten, so one that exists is of the best.
    if isinstance(problem := runner.problem, ArmProblem) and config.run.video and not video.exists():
        from reacharm.experiments.video.film import record_video

        played = problem.trajectories(runner.agent, FILMED_EPISODES)
        arguments = video, problem.arm, played, config.caption, problem.tolerance, problem.task.scene
        filming = runner.hosts[-1].create(partial, record_video, *arguments)
        filming.send("__call__")
    from reacharm.experiments.evaluation.figures import plot_learning_curves

    plot_learning_curves(folder / CURVES, monitor.rows, config.caption)
    if filming is not None:
        filming.receive()
    return result
