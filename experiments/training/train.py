"""`train` and `resume`: from settings to a finished run."""

import shlex
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reacharm.agents.agent import HasOwnLoop
from reacharm.common.errors import InputError, MachineError, RunError
from reacharm.experiments.evaluation.evaluate import evaluate
from reacharm.experiments.problems.runner import Runner, trained_agent
from reacharm.experiments.runs.folder import (
    CHECKPOINT,
    CONFIG,
    POLICY,
    RESULT,
    create_run,
    discard_if_untrained,
    file_in,
    open_run,
    sole_writer,
    write_config,
)
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import Plan, make_plan
from reacharm.experiments.training.diagnosis import diagnose
from reacharm.experiments.training.finishing import finish
from reacharm.experiments.training.interrupts import Interrupted, deferred_signals, raised_signals
from reacharm.experiments.training.learning import Learning
from reacharm.experiments.training.monitor import Monitor
from reacharm.experiments.training.progress import ProgressBar
from reacharm.robot.inspection import tip_advice, weakness
from reacharm.robot.loading import open_arm

MACHINE_SETTINGS = ("cores", "device")
"""What a run that has moved to another machine may change, for one resume."""
_NO_EARLY_STOP = {"stop_when_solved": False, "stop_at_success": None, "seconds": None}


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
    folder = create_run(plan, out)
    try:
        # On the arm as saved, which is what a resume will read: saving rounds its angles.
        plan = replace(plan, arm=plan.arm and open_arm(folder))
        with sole_writer(folder), Runner.for_training(plan) as runner:
            return _run(folder, plan, runner, quiet, started)
    except Exception:
        discard_if_untrained(folder)
        raise


def resume(
    run: str | Path, steps: int | None = None, quiet: bool = False, started: float | None = None, **given: Any
) -> Trained:
    """Go on from a run's last checkpoint, to a new total of `steps` if given.

    A run that used your own `reward`, `agent` or `env` needs it again here. `cores` and `device` may change.
    `started` is the `time.monotonic()` from which its seconds count, if that is earlier than this call.
    """
    started, folder = started or time.monotonic(), Path(run)
    machine = {name: given.pop(name) for name in MACHINE_SETTINGS if name in given}
    saved = open_run(folder, OwnCode.of(given))
    plan = saved if steps is None else saved.with_run(steps=steps, **_NO_EARLY_STOP)
    extension = plan if plan.config != saved.config else None
    plan = plan.with_run(**machine)

    with sole_writer(folder):
        # Shared without its checkpoint.
        if (folder / RESULT).exists() and not file_in(folder, CHECKPOINT).exists():
            if extension is not None:
                raise InputError(f"{folder} has no {CHECKPOINT}, so it cannot be extended. {_anew(folder)}")
            with closing(ProgressBar(1, quiet)) as bar:
                bar.say(f"{folder} has finished training.")
            return Trained(folder, evaluate(folder, **plan.own.parts))
        with Runner.for_training(plan) as runner:
            return _run(folder, plan, runner, quiet, started, extension)


def _run(
    folder: Path, plan: Plan, runner: Runner, quiet: bool, started: float, extension: Plan | None = None
) -> Trained:
    run, command = plan.config.run, _resume_command(folder, plan)
    with _saying_what_is_kept(folder, command):
        with (
            deferred_signals() as signals,
            closing(ProgressBar(run.steps, quiet)) as bar,
            closing(Monitor(folder, run, runner.problem, bar, started)) as monitor,
        ):
            learning = Learning(folder, plan.config, runner, monitor)
            if extension is not None:
                _extend(folder, extension, runner, learning)
            bar.advance_to(learning.steps)
            for line in _announcement(folder, plan, learning):
                bar.say(line)
            if not learning.is_done:
                _protect_saved_policy(folder, plan, runner, monitor)
            learning.run(run.checkpoint_seconds, signals)
        if signals and (folder / CHECKPOINT).exists():
            raise Interrupted(f"Saved at step {learning.steps:,}. Go on with: {command}", signals[0])
        if signals:
            raise Interrupted(f"A baseline cannot go on midway. Start it over with: {command}", signals[0])
        with raised_signals(f"Training is done and saved. For the result and pictures: {command}"):
            result = finish(folder, plan.config, runner, monitor)
    if warning := diagnose(plan, result, monitor.rows):
        bar.say(f"warning: {warning}")
    return Trained(folder, result)


def _protect_saved_policy(folder: Path, plan: Plan, runner: Runner, monitor: Monitor) -> None:
    """It may be better than the checkpoint's, if there is one at all."""
    spaces = runner.problem.observation_space, runner.problem.action_space
    with suppress(InputError):  # there is none, or it is damaged
        monitor.protect(trained_agent(folder, plan, *spaces))


def _extend(folder: Path, plan: Plan, runner: Runner, learning: Learning) -> None:
    if isinstance(runner.agent, HasOwnLoop) and learning.restored:
        raise InputError(f"{folder} is a baseline's finished run, which cannot be extended. {_anew(folder)}")
    if plan.config.run.steps <= learning.steps:
        raise InputError(f"{folder} has done {learning.steps:,} steps, and --steps is the new total.")
    write_config(folder / CONFIG, plan.config)


def _announcement(folder: Path, plan: Plan, learning: Learning) -> Iterator[str]:
    steps = plan.config.run.steps
    if learning.is_done:
        yield f"{folder} has finished training, after {learning.steps:,} steps."
        return
    if not learning.restored and (folder / POLICY).exists():
        yield f"{folder} has no checkpoint, so it starts over. Its policy stays until one is as good."
    start = f"from step {learning.steps:,} up to" if learning.restored else "for up to"
    yield f"Training {plan.config.caption} in {folder}, {start} {steps:,} steps."
    if (warmup := getattr(plan.config.agent, "warmup_steps", 0)) >= steps:
        yield f"warning: it will learn nothing, as learning starts after warmup_steps = {warmup:,}."
    yield from (f"Repair: {repair}" for repair in (plan.arm.description.repairs if plan.arm else ()))
    if plan.arm is not None and (advice := tip_advice(plan.arm)):
        yield advice


@contextmanager
def _saying_what_is_kept(folder: Path, command: str) -> Iterator[None]:
    try:
        yield
    except RunError as error:
        if isinstance(error, MachineError) and (folder / CHECKPOINT).exists():
            raise MachineError(f"{error}\nThe last checkpoint is safe. Go on with: {command}") from error
        if (folder / POLICY).exists():
            raise type(error)(f"{error}\nThe best policy so far stays in {folder}.") from error
        raise


def _resume_command(folder: Path, plan: Plan) -> str:
    if own := [f"{name}=..." for name, part in vars(plan.own).items() if callable(part)]:
        return f"resume({str(folder)!r}, {', '.join(own)})"
    env = ["--env", plan.own.env] if isinstance(plan.own.env, str) and ":" in plan.own.env else []
    return shlex.join(["reacharm", "train", "--resume", str(folder), *env])


def _anew(folder: Path) -> str:
    return f"Train a new one with --config {shlex.quote(str(folder / CONFIG))} --steps N."
