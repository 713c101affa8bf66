"""`train` and `resume`: from settings to a finished run."""

import json
import shlex
import time
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from reacharm.agents.agent import HasOwnLoop
from reacharm.common.errors import InputError
from reacharm.common.files import write_text
from reacharm.common.state import load_state, save_state
from reacharm.experiments import workbench
from reacharm.experiments.config import RunConfig
from reacharm.experiments.interrupts import Interrupted, deferred_signals
from reacharm.experiments.loop import Loop
from reacharm.experiments.monitor import Monitor
from reacharm.experiments.plan import OwnCode, Plan, make_plan
from reacharm.experiments.progress import ProgressBar
from reacharm.experiments.reach_problem import ReachProblem
from reacharm.experiments.run_folder import (
    CHECKPOINT,
    CURVES,
    RESULT,
    VIDEO,
    create_run,
    file_in,
    open_run,
    sole_writer,
    write_config,
)
from reacharm.experiments.workbench import Workbench
from reacharm.robot.inspection import weakness

FILMED_EPISODES = 3


@dataclass(frozen=True)
class Trained:
    folder: Path
    result: dict[str, Any]
    """What result.json holds."""


def train(
    out: str | Path | None = None, config: str | Path | None = None, quiet: bool = False, **settings: Any
) -> Trained:
    """Train, evaluate and film a new run in the folder `out`.

    `config` is a TOML file, and `settings`, which override it, are named as the command's flags are.
    `reward` may be a function, `agent` a subclass of `Agent`, and `env` a function that makes an env.
    """
    started = time.monotonic()
    plan = make_plan(settings, config)
    if plan.arm is not None and (problem := weakness(plan.arm)):
        raise InputError(problem)
    # Whatever can refuse the plan does so before a folder is made.
    with workbench.for_training(plan) as bench:
        folder = create_run(plan, out)
        with sole_writer(folder):
            return _run(folder, plan, bench, quiet, started)


def resume(
    run: str | Path, steps: int | None = None, quiet: bool = False, started: float | None = None, **own: Any
) -> Trained:
    """Go on from a run's last checkpoint, to a new total of `steps` if given.

    A run that used your own `reward`, `agent` or `env` needs it again here.
    `started` is the `time.monotonic()` from which its seconds count, if that is earlier than this call.
    """
    started, folder = started or time.monotonic(), Path(run)
    plan = open_run(folder, OwnCode(**own))
    if steps is not None:
        longer = RunConfig.parse(dict(plan.config.run) | {"steps": steps, "stop_when_solved": False}, "run")
        plan = replace(plan, config=replace(plan.config, run=longer))
    with sole_writer(folder), workbench.for_training(plan) as bench:
        return _run(folder, plan, bench, quiet, started, extend=steps is not None)


def _run(
    folder: Path, plan: Plan, bench: Workbench, quiet: bool, started: float, extend: bool = False
) -> Trained:
    run = plan.config.run
    with (
        deferred_signals() as signals,
        closing(ProgressBar(run.steps, quiet)) as bar,
        closing(Monitor(folder, run, bench.problem, bar, started)) as monitor,
    ):
        bar.say(f"Training {plan.config.caption} in {folder}, for up to {run.steps:,} steps.")
        for repair in plan.arm.description.repairs if plan.arm else ():
            bar.say(f"Repair: {repair}")
        if isinstance(agent := bench.agent, HasOwnLoop):

            def go_on(steps: int) -> bool:
                monitor.watch(bench.agent, steps)
                return not (signals or monitor.is_done(steps))

            agent.run(bench.problem.training_envs(), go_on)
            note = "Stopped. A baseline cannot go on midway; start it over with"
        else:
            loop = Loop(agent, bench.problem.training_envs())
            _restore(folder, loop, monitor)
            if extend:
                if run.steps <= loop.steps:
                    raise InputError(f"{folder} has done {loop.steps:,} steps; --steps is the new total.")
                write_config(folder, plan.config)
            _learn(folder, loop, monitor, run.checkpoint_seconds, signals)
            note = f"Saved at step {loop.steps:,}. Go on with"
    if signals:
        raise Interrupted(f"{note}: reacharm train --resume {shlex.quote(str(folder))}", signals[0])
    return _finish(folder, plan, bench, monitor)


def _restore(folder: Path, loop: Loop, monitor: Monitor) -> None:
    if (path := file_in(folder, CHECKPOINT)).exists():
        state = load_state(path)
        with workbench.damaged_if_wrong(path):
            loop.set_state(state["loop"])
            monitor.set_state(state["monitor"])


def _learn(folder: Path, loop: Loop, monitor: Monitor, save_every: float, signals: list[int]) -> None:
    """Saving changes nothing in the run, so it may go by the clock."""
    saved_at, done = time.monotonic(), monitor.is_done(loop.steps)
    while not done:
        loop.advance()
        monitor.watch(loop.agent, loop.steps)
        done = bool(signals) or monitor.is_done(loop.steps)
        if done or time.monotonic() - saved_at >= save_every:
            save_state(folder / CHECKPOINT, {"loop": loop.get_state(), "monitor": monitor.get_state()})
            saved_at = time.monotonic()


def _finish(folder: Path, plan: Plan, bench: Workbench, monitor: Monitor) -> Trained:
    """Score the best policy, then draw its curves while another core films it."""
    monitor.save_best()
    bench.agent.set_policy(monitor.best_policy)
    result = bench.problem.evaluate(bench.agent, plan.config.run.evaluation_episodes)
    write_text(folder / RESULT, json.dumps(result, indent=2) + "\n")

    filming = None
    if isinstance(problem := bench.problem, ReachProblem) and plan.config.run.video:
        from reacharm.experiments.video import record_video

        played = problem.trajectories(bench.agent, FILMED_EPISODES)
        arguments = (
            (folder / VIDEO).absolute(),
            problem.arm,
            played,
            plan.config.caption,
            problem.task.tolerance,
        )
        filming = bench.hosts[-1].create(partial, record_video, *arguments)
        filming.send("__call__")
    from reacharm.experiments.figures import plot_learning_curves

    plot_learning_curves(folder / CURVES, monitor.rows, plan.config.caption)
    if filming is not None:
        filming.receive()
    return Trained(folder, result)
