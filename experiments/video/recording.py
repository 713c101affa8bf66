"""`record`: film a run's best policy, or the user's own."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import gymnasium
import numpy as np
from pydantic import Field, field_validator

from reacharm.agents.agent import Policy
from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.common.files import check_output
from reacharm.envs.planning.guide import JUMP
from reacharm.envs.tasks import Track
from reacharm.envs.trajectories import HOLD_SECONDS, Trajectories
from reacharm.experiments.evaluation.source import open_source
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.problems.gymnasium_envs import make_env
from reacharm.experiments.problems.problem import EVALUATION_SEED
from reacharm.experiments.runs.folder import CONFIG, VIDEO, unused_path
from reacharm.experiments.runs.plan import Plan
from reacharm.experiments.video.encoding import FRAME_RATE, VIDEO_SUFFIXES, write_video
from reacharm.experiments.video.film import VideoConfig, record_video
from reacharm.experiments.video.waypoints import MAX_SECONDS, Waypoints, read_waypoints


class RecordOptions(VideoConfig):
    out: Path | None = None
    """An .mp4 or .gif file. If left out, a new file in the run."""
    episodes: int | None = Field(None, ge=1, le=1000)
    """How many evaluation episodes to film. If left out, 3, or one for each target."""
    target: tuple[tuple[float, ...], ...] = ()
    """A point to reach in metres, and a pose goal's quaternion. The arm goes from each to the next."""
    path: Path | None = None
    """A CSV file of waypoints for a run with a moving goal: time in seconds, then x, y and z in metres."""

    @field_validator("target", mode="before")
    @classmethod
    def _one_point_will_do(cls, target: Any) -> Any:
        is_point = isinstance(target, Sequence | np.ndarray) and len(target) and np.isscalar(target[0])
        return [target] if is_point else target


def record(run: Any, **options: Any) -> Path:
    """Write the video and return its path. `options` are those of `RecordOptions`.

    `run` is a run's folder, or the user's own policy with its env's settings, as for `evaluate`.
    """
    source, options = open_source(run, options, reserved={"target"})
    asked, plan = RecordOptions.parse(options), source.plan
    folder = source.policy if isinstance(source.policy, Path) else Path()
    out = asked.out or unused_path(folder / "recording.mp4")
    check_output(out, VIDEO_SUFFIXES)
    if out.name == VIDEO and out.exists() and out.with_name(CONFIG).exists():
        raise InputError(f"{out} is the run's own video. Choose another --out.")
    episodes = asked.episodes or len(asked.target) or 3
    if episodes < len(asked.target):
        raise InputError(
            f"Each of the {len(asked.target)} targets needs an episode, but episodes is {episodes}."
        )
    if asked.path is not None:
        if asked.target or asked.episodes:
            raise InputError("--path is one episode with its own targets: leave out --target and --episodes.")
        plan, points = _plan_for_path(plan, asked.path)

    with source.runner(plan, cores=1) as runner:
        problem = runner.problem
        if not isinstance(problem, ArmProblem):
            for name in sorted(asked.model_fields_set - {"out", "episodes", "slow_motion"}):
                raise InputError(f"{name} is for an arm's task, and this run is on {plan.config.run.env}.")
            write_video(out, _own_frames(plan, runner.agent, episodes, asked.slow_motion))
            return out
        if asked.path is not None:
            played = _follow(problem, runner.agent, points)
        elif asked.target:
            if "target" not in problem.task.reset_options:
                raise InputError(
                    f"The task {problem.task.config.name} sets its own target, so leave out --target."
                )
            targets = np.array([problem.task.checked_target(each) for each in asked.target])
            played = _tour(problem, runner.agent, targets[np.arange(episodes) % len(targets)])
        else:
            played = problem.trajectories(runner.agent, episodes)
    record_video(out, problem.arm, played, plan.config.caption, problem.tolerance, problem.task.scene, asked)
    return out


def _tour(problem: ArmProblem, policy: Policy, targets: Array) -> Trajectories:
    """An episode for each target, which starts where the one before ended if there are no objects."""
    legs: list[Trajectories] = []
    for target in targets:
        # A reset cannot put an object back into a grip, so with objects each begins anew.
        goes_on = legs and legs[-1].objects is None
        start = {"q": legs[-1].q[:, -1], "qd": legs[-1].qd[:, -1]} if goes_on else {}
        legs.append(problem.trajectories(policy, 1, start | {"target": target[None]}))
    return Trajectories.join(legs)


def _plan_for_path(plan: Plan, file: Path) -> tuple[Plan, Floats]:
    """The plan with episodes as long as the path, and the path's target for each step (samples, 3)."""
    task = plan.config.task
    if plan.arm is None or task is None or "path" not in plan.definition.task.reset_options:
        raise InputError("--path needs a run that was trained with --goal moving, and this one was not.")
    waypoints = read_waypoints(file)
    # Only what is far out, as in other units. The env finds every point that is out of reach.
    reach = np.linalg.norm(plan.arm.workspace, axis=1).max()
    for row in np.flatnonzero(abs(waypoints.points).max(axis=1) > 2 * reach):
        raise InputError(
            f"{file}, line {waypoints.lines[row]}: the point is far beyond the arm's reach of {reach:.2f} m. "
            "Give x, y and z in metres."
        )
    points = waypoints.sampled(task.period)
    _check_speed(file, waypoints, points, task.period, task.target_speed or 0.0)
    seconds = min((len(points) - 1) * task.period + HOLD_SECONDS, MAX_SECONDS)
    config = replace(plan.config, task=task.model_copy(update={"episode_seconds": seconds}))
    return replace(plan, config=config), points


def _check_speed(file: Path, waypoints: Waypoints, points: Floats, period: float, trained: float) -> None:
    speeds = np.linalg.norm(np.diff(points, axis=0), axis=1) / period
    line, limit = waypoints.line_after(speeds.argmax() * period), JUMP * trained
    fact = (
        f"{file}, line {line}: the path reaches {speeds.max():.3g} m/s on the way to this point, "
        f"and the run was trained for {trained:g} m/s."
    )
    if speeds.max() > limit:
        raise InputError(f"{fact} It cannot follow above {limit:g} m/s: allow more time.")
    if speeds.max() > 1.01 * trained:  # not for the rounding in a file
        warnings.warn(f"{fact} The arm may lag.", stacklevel=4)


def _follow(problem: ArmProblem, policy: Policy, points: Floats) -> Trajectories:
    """One episode, from rest at the first of `points` (samples, 3). Tells the user its error."""
    arm, planner = problem.arm, cast(Track, problem.task).guide.planner
    try:
        start = planner.free_goal((arm.lower + arm.upper) / 2, points[0])
    except InputError as error:
        raise InputError(f"At the start of the path: {error}") from None
    played = problem.trajectories(policy, 1, {"q": start[None], "path": points[None]})
    errors = 1000 * played.distance[0, : len(points)]
    report = (
        f"Tracking error: {np.sqrt(np.mean(errors**2)):.1f} mm RMS, "
        f"{errors.max():.1f} mm at most (at {played.time[errors.argmax()]:.2f} s)."
    )
    if played.contact.any():
        report += f" The arm touched something at {played.time[played.contact[0].argmax()]:.2f} s."
    print(report, file=sys.stderr)
    return played


def _own_frames(plan: Plan, policy: Policy, episodes: int, slow_motion: float) -> Iterator[Array]:
    """A Gymnasium env's own pictures, at the video's frame rate."""
    with make_env(plan.own.env_for(plan.config.run.env), render_mode="rgb_array") as env:
        if env.render_mode != "rgb_array":
            raise InputError("To be filmed, the env must be made with render_mode='rgb_array'.")
        frames_per_step, owed = slow_motion * FRAME_RATE / env.metadata.get("render_fps", FRAME_RATE), 1.0
        for episode in range(episodes):
            observation, ended = env.reset(seed=EVALUATION_SEED + episode)[0], False
            policy.reset()
            while not ended:
                while owed >= 1:
                    try:
                        yield np.asarray(env.render())
                    except gymnasium.error.DependencyNotInstalled as error:
                        raise InputError(str(error)) from None
                    owed -= 1
                observation, _, terminated, truncated, _ = env.step(policy.act(np.array([observation]))[0])
                ended, owed = terminated or truncated, owed + frames_per_step
