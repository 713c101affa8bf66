"""`train` and `resume`: from settings to a finished run."""

import shlex
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from reacharm.agents.agent import HasOwnLoop
from reacharm.common.errors import InputError, MachineError, RunError, say
from reacharm.common.files import write_json
from reacharm.common.state import save_state
from reacharm.experiments.evaluation.evaluate import evaluate
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.problems.runner import Runner, trained_agent
from reacharm.experiments.runs import folder as runs
from reacharm.experiments.runs.config import Config
from reacharm.experiments.runs.folder import CHECKPOINT, CONFIG, CURVES, POLICY, RESULT, VIDEO
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import Plan, make_plan
from reacharm.experiments.training import warm_start
from reacharm.experiments.training.diagnosis import diagnose
from reacharm.experiments.training.interrupts import Interrupted, deferred_signals, raised_signals
from reacharm.experiments.training.progress import ProgressBar
from reacharm.experiments.training.trainer import Trainer
from reacharm.robot.inspection import tip_advice, weakness
from reacharm.robot.loading import open_arm

FILMED_EPISODES = 3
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
    `task`, `reward`, `agent` and `env` may be your own code, given as it is or as "FILE.py:NAME".
    """
    started = time.monotonic()
    plan = make_plan(settings, config, warm_start.inherited_settings(settings, config))
    if plan.arm is not None and (problem := weakness(plan.arm)):
        raise InputError(problem)
    folder = runs.create_run(plan, out)
    try:
        # On the arm as saved, which is what a resume will read: saving rounds its angles.
        plan = replace(plan, arm=plan.arm and open_arm(folder), object_folder=folder.resolve())
        with runs.sole_writer(folder):
            return _run(folder, plan, quiet, started)
    except Exception:
        runs.discard_if_untrained(folder)
        raise


def resume(
    run: str | Path, steps: int | None = None, quiet: bool = False, started: float | None = None, **given: Any
) -> Trained:
    """Go on from a run's last checkpoint, to a new total of `steps` if given.

    A run that used your own code needs it again here. `cores` and `device` may change.
    `started` is the `time.monotonic()` from which its seconds count, if that is earlier than this call.
    """
    started, folder = started or time.monotonic(), Path(run)
    machine = {name: given.pop(name) for name in MACHINE_SETTINGS if name in given}
    saved = runs.open_run(folder, OwnCode.of(given))
    plan = saved if steps is None else saved.with_run(steps=steps, **_NO_EARLY_STOP)
    extension = plan if plan.config != saved.config else None
    plan = plan.with_run(**machine)

    with runs.sole_writer(folder):
        # Shared without its checkpoint.
        if (folder / RESULT).exists() and not runs.file_in(folder, CHECKPOINT).exists():
            if extension is not None:
                raise _cannot_extend(folder, f"has no {CHECKPOINT}")
            say(f"{folder} has finished training.", quiet)
            return Trained(folder, evaluate(folder, **plan.own.parts))
        return _run(folder, plan, quiet, started, extension)


def _run(folder: Path, plan: Plan, quiet: bool, started: float, extension: Plan | None = None) -> Trained:
    command = _resume_command(folder, plan)
    with Runner.for_training(plan) as runner, _saying_what_is_kept(folder, command):
        with (
            deferred_signals() as signals,
            closing(ProgressBar(plan.config.run.steps, quiet)) as bar,
            closing(Trainer(folder, plan.config, runner, bar, started)) as trainer,
        ):
            if extension is not None:
                _extend(folder, extension, runner, trainer)
            if plan.config.run.init is not None and not trainer.restored:
                warm_start.load_weights(runner.agent, plan)
                trainer.protect(runner.agent)
            bar.advance_to(trainer.steps)
            for line in _announcement(folder, plan, trainer):
                say(line, quiet)
            if not trainer.is_done:
                # A saved policy may be better than the checkpoint's, if there is one at all.
                with suppress(InputError):  # there is none, or it is damaged
                    setup = runner.agent.setup
                    trainer.protect(trained_agent(folder, plan, setup.observation_space, setup.action_space))
                trainer.train(signals)
        if signals and (folder / CHECKPOINT).exists():
            raise Interrupted(f"Saved at step {trainer.steps:,}. Go on with: {command}", signals[0])
        if signals:
            raise Interrupted(f"A baseline cannot go on midway. Start it over with: {command}", signals[0])
        with raised_signals(f"Training is done and saved. For the result and pictures: {command}"):
            result = _finish(folder, plan.config, runner, trainer)
    if warning := diagnose(plan, result, trainer.rows):
        say(f"warning: {warning}", quiet)
    return Trained(folder, result)


def _finish(folder: Path, config: Config, runner: Runner, trainer: Trainer) -> dict[str, Any]:
    """Score the best policy, then draw its curves while another core films it. It may be done twice."""
    save_state(folder / POLICY, trainer.best_policy)
    runner.agent.set_policy(trainer.best_policy)
    result = runner.problem.evaluate(runner.agent, config.run.evaluation_episodes)
    write_json(folder / RESULT, result)

    filming, video = None, (folder / VIDEO).absolute()
    # The trainer removes the video of a policy that it has beaten, so one that exists is of the best.
    if isinstance(problem := runner.problem, ArmProblem) and config.run.video and not video.exists():
        from reacharm.experiments.video.film import record_video

        played = problem.trajectories(runner.agent, FILMED_EPISODES)
        arguments = video, problem.arm, played, config.caption, problem.tolerance, problem.task.scene
        filming = runner.hosts[-1].start(partial(record_video, *arguments))
    from reacharm.experiments.evaluation.figures import plot_learning_curves

    plot_learning_curves(folder / CURVES, trainer.rows, config.caption, trainer.log.rows)
    if filming is not None:
        filming.receive()
    return result


def _extend(folder: Path, plan: Plan, runner: Runner, trainer: Trainer) -> None:
    if isinstance(runner.agent, HasOwnLoop) and trainer.restored:
        raise _cannot_extend(folder, "is a baseline's finished run")
    if plan.config.run.steps <= trainer.steps:
        raise InputError(f"{folder} has done {trainer.steps:,} steps, and --steps is the new total.")
    runs.write_config(folder / CONFIG, plan.config)


def _announcement(folder: Path, plan: Plan, trainer: Trainer) -> Iterator[str]:
    steps = plan.config.run.steps
    if trainer.is_done:
        yield f"{folder} has finished training, after {trainer.steps:,} steps."
        return
    if not trainer.restored and (folder / POLICY).exists():
        yield f"{folder} has no checkpoint, so it starts over. Its policy stays until one is as good."
    start = f"from step {trainer.steps:,} up to" if trainer.restored else "for up to"
    yield f"Training {plan.config.caption} in {folder}, {start} {steps:,} steps."
    if plan.config.run.init is not None and not trainer.restored:
        yield f"It starts from the weights of {plan.config.run.init}, which stay until others do better."
    if plan.recipes:
        preset = f", then the preset {plan.config.run.preset}" if plan.config.run.preset else ""
        yield f"Recipes: {', '.join(plan.recipes)}{preset}."
    if plan.recipes and plan.own.reward is not None:
        yield "Your reward gets the recipes for dense, with no max_value or hindsight unless you set them."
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
    own = [kind for kind, part in plan.own.parts.items() if callable(part)]
    if {*own} - plan.own.sources.keys():
        return f"resume({str(folder)!r}, {', '.join(f'{kind}=...' for kind in own)})"
    return shlex.join(["reacharm", "train", "--resume", str(folder), *plan.own.flags])


def _cannot_extend(folder: Path, cause: str) -> InputError:
    anew = f"Train a new one with --config {shlex.quote(str(folder / CONFIG))} --steps N."
    return InputError(f"{folder} {cause}, so it cannot be extended. {anew}")
