"""Follow a point that moves. The controller gets the point alone, and takes its velocity from the last."""

import math
from collections.abc import Mapping, Sized
from itertools import count
from typing import Any, ClassVar

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import finite_array
from reacharm.envs.config import TaskConfig
from reacharm.envs.measurement import Measurement, Snapshot
from reacharm.envs.rewards import Outcome, length_of
from reacharm.envs.scaling import RANGE_FRACTION, rounded, tip_speed
from reacharm.envs.tasks.reach import Reach
from reacharm.envs.tasks.task import TRIES, Blocks, Episode
from reacharm.envs.trajectories import Trajectories
from reacharm.robot.arm import Arm


class Track(Reach):
    defaults: ClassVar[dict[str, Any]] = {"goal": "moving"}
    options = ("goal", "guidance", "home", "target_speed")
    reset_options = (*Reach.reset_options, "path")
    moves = True

    def __init__(self, arm: Arm, config: TaskConfig, count: int = 1) -> None:
        super().__init__(arm, config, count)
        self.path = np.zeros((count, config.step_limit + 1, 3))
        """Each arm's target at each step."""

    @classmethod
    def fit(cls, config: TaskConfig, arm: Arm) -> TaskConfig:
        if config.guidance == "none":
            raise InputError("goal moving needs guidance ik.")
        config = super().fit(config, arm)
        assert config.scales is not None
        fastest = tip_speed(arm, np.array(config.scales.speed))
        usual = round(min(0.25, arm.reach / 2, fastest / 3), 3) or 0.001
        if (config.target_speed or 0) > (most := max(rounded(fastest), usual)):
            raise InputError(
                f"target_speed is {config.target_speed:g} m/s, and this arm follows {most:g} at most."
            )
        return config.with_defaults({"target_speed": usual})

    def sample_target(self, random: np.random.Generator) -> Floats:
        """A path: the tip's way as each joint swings in two slow waves.

        So it is smooth, and can be followed. Its peak speed is `target_speed`, if the arm has room for that.
        """
        arm, (lower, upper), period = self.arm, self.arm.inner_range(RANGE_FRACTION), self.config.period
        time, speed = period * np.arange(self.path.shape[1])[:, None, None], self.config.target_speed or 0.0
        for attempt in count():
            start = self.free_configuration(random)
            sizes, phases, rates = random.random((3, 2, arm.joint_count))
            angles = 2 * np.pi * phases + (0.5 + 2.5 * rates) * time  # each wave takes 2 to 12 s
            swing = 0.01 * (upper - lower) * (sizes * np.sin(angles)).sum(axis=1)
            swing -= swing[0]
            for _ in range(4):  # the tip's speed is only roughly in step with the swing's size
                q = start + swing
                self._drawn = arm.forward_kinematics(q)
                excess = length_of(np.diff(self._drawn, axis=0)).max() / (period * speed)
                swing /= max(float(excess), 1e-3) / 0.99
            fits = (arm.continuous | ((lower <= q) & (q <= upper))).all()
            if excess <= 1 and fits and not self.simulator.collides(q[::3]):
                break
            if attempt >= TRIES // 20:
                speed *= 0.9
        return np.asarray(self._drawn[0])

    def with_options(self, episode: Episode, given: Mapping[str, Any]) -> Episode:
        episode = super().with_options(episode, given)
        if "path" in given and "target" in given:
            raise InputError("The option path takes the place of target; give one of them.")
        if "path" in given:
            self._drawn = self._checked_path(given["path"], episode.q)
        elif "target" in given:
            self._drawn = episode.target[None]
        return episode._replace(target=self._drawn[0])

    def begin(self, index: int, random: np.random.Generator, given: Mapping[str, Any]) -> Episode:
        episode = super().begin(index, random, given)
        self.path[index] = self._drawn.take(np.arange(self.path.shape[1]), axis=0, mode="clip")
        return episode

    def advance(self, q: Floats, steps: Array) -> None:
        guide, targets = self.guide, self.path[np.arange(len(q)), steps.clip(max=self.config.step_limit)]
        for index, target in enumerate(targets):
            try:
                guide.retarget(index, q[index], target)
            except InputError:  # it has no route just now, so it waits where it was going
                self.goal[index, guide.target], self.goal[index, guide.speeds] = target, 0.0

    def goal_parts(self) -> dict[str, slice]:
        return super().goal_parts() | {"joint_goal_speed": self.guide.speeds}

    def state(self) -> dict[str, Array]:
        return super().state() | {"path": self.path}

    def achieved_goal(self, now: Measurement) -> None:
        return None

    def steer(self, q: Floats, goal: Floats) -> tuple[Floats, Floats]:
        time_to_go, reference = super().steer(q, goal)
        return time_to_go, reference + goal[:, self.guide.speeds] / self.velocity_scale

    def observe(self, now: Measurement, goal: Floats) -> Blocks:
        return super().observe(now, goal) | {
            "goal_speed": 3 * goal[:, self.guide.speeds] / self.velocity_scale
        }

    def outcome(self, step: Snapshot, goal: Floats) -> Outcome:
        relative = step.now._replace(tip_velocity=step.now.tip_velocity - goal[:, self.guide.velocity])
        return super().outcome(step._replace(now=relative), goal)

    def statistics(self, played: Trajectories) -> dict[str, Any]:
        errors = played.tracking_error()
        # As measured, since a path slows down where the arm has no room for `target_speed`.
        speeds = length_of(np.diff(played.target, axis=1)) / played.period
        return {
            "rms_error_m": math.sqrt(np.mean(errors**2)),
            "median_rms_error_m": float(np.median(errors)),
            "median_peak_target_speed": float(np.median(speeds.max(axis=1))),
        }

    def _checked_path(self, points: Any, q: Floats) -> Floats:
        """A user's target for each step, from the start. The last one stays."""
        samples, most = len(points) if isinstance(points, Sized) else 0, self.path.shape[1]
        if not 0 < samples <= most:
            raise InputError(f"The option path takes 1 to {most} points, but got {samples}.")
        path, guide = finite_array("option path", points, (samples, 3)), Track(self.arm, self.config).guide
        for sample, point in enumerate(path):
            try:
                guide.retarget(0, guide.route[0, -1].copy(), point) if sample else guide.start(0, q, point)
            except InputError as error:
                raise InputError(f"At {sample * self.config.period:g} s of the path: {error}") from None
        return path
