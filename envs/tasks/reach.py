"""Reach a point and hold still there, round any obstacles. Under `ik` guidance a planner leads the way."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import checked_target
from reacharm.envs.config import TaskConfig
from reacharm.envs.measurement import Measurement, Snapshot
from reacharm.envs.planning.guide import Guide
from reacharm.envs.planning.joint_goals import EXACT
from reacharm.envs.rewards import Outcome, nearness
from reacharm.envs.tasks.task import TRIES, Blocks, Episode, Task
from reacharm.robot.arm import Arm
from reacharm.robot.simulator import Simulator

_DRAWS_FOR_A_ROUTE = 30
_TOUCHING = 5e-4  # metres of overlap, within which a reading may just be noisy
_OF_OTHER_GOALS = {
    "angle_tolerance": "angle_tolerance is for goal pose or down.",
    "target_speed": "target_speed is for goal moving.",
    "target_box": "Only a point goal can be drawn from a target_box.",
    "target": "A moving goal has no fixed target; see record --path.",
    "obstacles": "A moving goal leaves no freedom to go round obstacles.",
}


class Reach(Task):
    defaults: ClassVar[dict[str, Any]] = {"guidance": "ik"}
    options: ClassVar[tuple[str, ...]] = ("guidance", "obstacles", "home", "target", "target_box")
    moves: ClassVar[bool] = False

    def __init__(self, arm: Arm, config: TaskConfig, count: int = 1) -> None:
        super().__init__(arm, config, count)
        self.guide = Guide(
            arm, config, self.scene, len(self.aim(np.zeros(self.target_size))), self.moves, count
        )
        self.goal, self.guided = self.guide.goal, self.guide.guided
        if self.guided:
            self.key_block = "velocity_error"

    @classmethod
    def fit(cls, config: TaskConfig, arm: Arm) -> TaskConfig:
        for name in sorted(config.chosen_options() - set(cls.options)):
            if config.name == "reach" and name in _OF_OTHER_GOALS:
                raise InputError(_OF_OTHER_GOALS[name])
        if config.target is not None and len(config.target) != cls.target_size:
            raise InputError(
                f"The target of a {config.goal} goal has {cls.target_size} numbers, but got {config.target}."
            )
        return super().fit(config, arm)

    def prepare(self, simulator: Simulator) -> None:
        """Refuse impossible settings now, and not at the first reset."""
        super().prepare(simulator)
        config, random = self.config, np.random.default_rng(0)
        self._home = None if config.home is None else self.checked_start("home configuration", config.home)
        if config.target_box is not None:
            if (point := self._point_in_box(random)) is None:
                raise InputError(
                    "The arm reaches almost none of target_box without touching something; "
                    "see its workspace with reacharm inspect."
                )
            self._known_point = point
        if config.target is not None:
            self.begin(0, random, {})

    def sample(self, random: np.random.Generator) -> Episode:
        q = self.free_configuration(random) if self._home is None else self._home
        return Episode(q, self.sample_target(random))

    def sample_target(self, random: np.random.Generator) -> Floats:
        if self.config.target is not None:
            return checked_target(self.config.target, self.target_size)
        if self.config.target_box is not None:
            return self._known_point if (point := self._point_in_box(random)) is None else point
        return self.target_at(self.free_configuration(random))

    def begin(self, index: int, random: np.random.Generator, given: Mapping[str, Any]) -> Episode:
        """Draw until there is a route from the start to the target."""
        config, is_users = self.config, bool(given.keys() & {"target", "path"})
        draws = 1 if is_users or (config.target and (config.home or "q" in given)) else _DRAWS_FOR_A_ROUTE
        while True:
            # All of it is always drawn, so that giving one part doesn't change the others.
            episode = self.with_options(self.sample(random), given)
            if not (self.guided or is_users or self.scene.obstacles or config.target):
                self.goal[index] = episode.target
                return episode
            try:
                self.plan(index, episode.q, episode.target)
            except InputError:
                if not (draws := draws - 1):
                    raise
            else:
                return episode

    def aim(self, target: Floats) -> Floats:
        """What inverse kinematics is asked for. It starts with the target."""
        return target

    def plan(self, index: int, q: Floats, target: Floats) -> None:
        self.guide.start(index, q, self.aim(target))

    def retarget(self, index: int, q: Floats, target: Floats) -> None:
        if self.moves or target.tolist() != self.goal[index, : self.target_size].tolist():
            self.guide.retarget(index, q, self.aim(target))
        else:
            self.guide.advance(q[None])

    def check_clear(self, q: Floats) -> None:
        clearance = self.guide.planner.clearance
        for pair in np.flatnonzero(clearance.gaps(q, 0.0) < -_TOUCHING):
            raise InputError(
                "At this q, {} touches {}; move the arm clear first.".format(*clearance.names[pair])
            )

    def warm_up(self) -> None:
        q = self.arm.random_poses(1)
        self.guide.planner.is_passable(q[0], q[0])
        self.arm.inverse_kinematics(np.zeros(3), q)

    def goal_parts(self) -> dict[str, slice]:
        return super().goal_parts() | ({"joint_goal": self.guide.joints} if self.guided else {})

    def advance(self, q: Floats, steps: Array) -> None:
        self.guide.advance(q)

    def state(self) -> dict[str, Array]:
        return super().state() | {
            name: getattr(self.guide, name) for name in ("route", "top_speeds", "ramps")
        }

    def achieved_goal(self, now: Measurement) -> Floats | None:
        if not self.guided:
            return now.tip
        return None if self.scene.obstacles else np.concatenate([now.tip, now.q], axis=1)

    def steer(self, q: Floats, goal: Floats) -> tuple[Floats, Floats]:
        """Each joint's time to go, and the reference velocity.

        A time to go is an error divided by the joint's velocity scale, which puts all joints on one scale.
        The reference velocity, in those scales, goes straight to the joint goal and slows down there.
        """
        time_to_go = self.arm.difference(goal[:, self.guide.joints], q) / self.velocity_scale
        return time_to_go, time_to_go / (abs(time_to_go).max(axis=1, keepdims=True) + self.config.look_ahead)

    def observe(self, now: Measurement, goal: Floats) -> Blocks:
        if not self.guided:
            return super().observe(now, goal)
        blocks, (time_to_go, reference) = self.joint_blocks(now), self.steer(now.q, goal)
        return blocks | {
            "joint_error": time_to_go / self.scales.time,
            "reference_velocity": reference,
            "fine_joint_error": np.tanh(time_to_go / self.scales.fine_time),
            "velocity_error": np.tanh(3 * (reference - blocks["speed"])),
        }

    def outcome(self, step: Snapshot, goal: Floats) -> Outcome:
        outcome = super().outcome(step, goal)
        if self.guided:
            outcome.time_to_go, outcome.course = self.steer(step.now.q, goal)
        return outcome

    def reward(self, outcome: Outcome) -> dict[str, Floats]:
        terms, scales = super().reward(outcome), self.scales
        if outcome.time_to_go is not None and outcome.course is not None:
            terms["tip"] *= 0.1
            terms["joints"] = 0.1 * nearness(outcome.time_to_go, scales.fine_time / 6, scales.time)
            terms["course"] = nearness(outcome.course - outcome.qd / self.velocity_scale, 0.05, 2.0)
        return terms

    def _point_in_box(self, random: np.random.Generator) -> Floats | None:
        """Uniform over the part of the box that the arm can reach; None if none was found."""
        arm, (lower, upper) = self.arm, np.sort(self.config.target_box or (), axis=0)
        for attempt in range(TRIES):
            point = random.uniform(lower, upper, 3)
            starts = random.uniform(arm.lower, arm.upper, (8, arm.joint_count))
            solutions, misses = arm.inverse_kinematics(point, starts)
            # A planar arm meets no random point. In the end, take the nearest that it does reach.
            for q in solutions[misses <= (EXACT if attempt < TRIES // 20 else misses.min() + EXACT)]:
                tip = arm.forward_kinematics(q)
                inside = tip.clip(lower, upper)
                if (abs(tip - inside) <= EXACT).all() and not self.simulator.collides(q[None]):
                    return np.asarray(inside)
        return None
