"""`record`: film a run's best policy."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from pydantic import Field, field_validator

from reacharm.agents.agent import Policy
from reacharm.common.arrays import Array
from reacharm.common.errors import InputError
from reacharm.common.files import check_output
from reacharm.envs.checks import checked_target
from reacharm.experiments import workbench
from reacharm.experiments.encoding import FRAME_RATE, VIDEO_SUFFIXES, write_video
from reacharm.experiments.gymnasium_problem import make_env
from reacharm.experiments.plan import OwnCode, Plan
from reacharm.experiments.problem import EVALUATION_SEED
from reacharm.experiments.reach_problem import ReachProblem
from reacharm.experiments.run_folder import CONFIG, VIDEO, open_run, unused_path
from reacharm.experiments.trajectories import Trajectories
from reacharm.experiments.video import VideoConfig, record_video


class RecordOptions(VideoConfig):
    out: Path | None = None
    """An .mp4 or .gif file. If left out, a new file in the run."""
    episodes: int | None = Field(None, ge=1, le=1000)
    """How many evaluation episodes to film. If left out, 3, or one for each target."""
    target: tuple[tuple[float, ...], ...] = ()
    """A point to reach in metres, and a pose goal's quaternion. The arm goes from each to the next."""

    @field_validator("target", mode="before")
    @classmethod
    def _one_point_will_do(cls, target: Any) -> Any:
        is_point = isinstance(target, Sequence | np.ndarray) and len(target) and np.isscalar(target[0])
        return [target] if is_point else target


def record(run: str | Path, *, agent: Any = None, env: Any = None, **options: Any) -> Path:
    """Write the video and return its path. `options` are those of `RecordOptions`."""
    asked, folder = RecordOptions.parse(options), Path(run)
    plan = open_run(folder, OwnCode(agent=agent, env=env))
    path = asked.out or unused_path(folder / "recording.mp4")
    check_output(path, VIDEO_SUFFIXES)
    if path.name == VIDEO and path.exists() and path.with_name(CONFIG).exists():
        raise InputError(f"{path} is the run's own video. Choose another --out.")
    episodes = asked.episodes or len(asked.target) or 3
    if episodes < len(asked.target):
        raise InputError(
            f"Each of the {len(asked.target)} targets needs an episode, but episodes is {episodes}."
        )

    with workbench.for_playing(folder, plan, cores=1) as bench:
        problem = bench.problem
        if not isinstance(problem, ReachProblem):
            for name in sorted(asked.model_fields_set - {"out", "episodes", "slow_motion"}):
                raise InputError(f"{name} is for the reach task, and this run is on {plan.config.run.env}.")
            write_video(path, _own_frames(plan, bench.agent, episodes, asked.slow_motion))
            return path
        if asked.target:
            targets = np.array([checked_target(each, problem.task.target_size) for each in asked.target])
            played = _tour(problem, bench.agent, targets[np.arange(episodes) % len(targets)])
        else:
            played = problem.trajectories(bench.agent, episodes)
    record_video(path, problem.arm, played, plan.config.caption, problem.task.tolerance, asked)
    return path


def _tour(problem: ReachProblem, policy: Policy, targets: Array) -> Trajectories:
    """An episode for each target, which starts where the one before ended."""
    legs: list[Trajectories] = []
    for target in targets:
        start = {"q": legs[-1].q[:, -1], "qd": legs[-1].qd[:, -1]} if legs else {}
        legs.append(problem.trajectories(policy, 1, start | {"target": target[None]}))
    return Trajectories.join(legs)


def _own_frames(plan: Plan, policy: Policy, episodes: int, slow_motion: float) -> Iterator[Array]:
    """A Gymnasium env's own pictures, at the video's frame rate."""
    with closing(make_env(plan, render_mode="rgb_array")) as env:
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
