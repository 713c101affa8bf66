"""What pushing, picking and stacking share: a table, and on it an object that must come to the target.

Lengths are measured in sizes of the object and sides of the region, so the numbers suit any arm.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import check_over_table
from reacharm.envs.config import TaskConfig
from reacharm.envs.measurement import Measurement
from reacharm.envs.rewards import Outcome, length_of, nearness
from reacharm.envs.scaling import with_scales
from reacharm.envs.tasks.features import at_scales, object_axes, yaw_features
from reacharm.envs.tasks.task import TRIES, Blocks, Episode, Task
from reacharm.envs.trajectories import Trajectories
from reacharm.robot.arm import Arm
from reacharm.robot.objects import make_object, saved_object
from reacharm.robot.scene import Scene
from reacharm.robot.simulator.contact import ContactSimulator, servo_gains
from reacharm.robot.tabletop import fit_tabletop, usual_object_size
from reacharm.robot.tool import Tool

COLORS = ((0.93, 0.25, 0.22, 1.0), (0.2, 0.5, 0.92, 1.0))
MOST_TILT = math.radians(70)
CONTACT_PENALTY, MOTION_PENALTY, PRESS_PENALTY = 0.7, 0.04, 0.4
BRISK_CROSSING = 1.0
"""An arm whose tip takes more seconds than this to cross the region gets more time, in proportion."""


class TabletopTask(Task):
    defaults: ClassVar[dict[str, Any]] = {
        "guidance": "none",
        "control": "tip",
        "object": "cube",
        "object_friction": 0.6,
        "history": False,
    }
    options: ClassVar[tuple[str, ...]] = (
        "object",
        "object_size",
        "object_mass",
        "object_friction",
        "tip_speed",
    )
    reset_options = (*Task.reset_options, "objects")
    key_block = "to_object_xy"
    object_count: ClassVar[int] = 1
    seconds: ClassVar[float] = 6.0
    """The time limit for a brisk arm."""

    def __init__(self, arm: Arm, config: TaskConfig, count: int = 1) -> None:
        assert config.scales is not None and config.scales.tabletop is not None
        self.table, self.size = config.scales.tabletop, config.size
        self.tool = Tool(arm, self.table)
        self.speed = config.tip_speed or self.table.usual_speed(self.size)
        self.steers_tip = config.control == "tip"
        super().__init__(arm, config, count)
        self.object_height = self.scene.objects[0].size[2]
        self.is_square = config.object in ("cube", "cylinder")
        self.resting_height = self.table.height + self.object_height / 2

    @classmethod
    def fit(cls, config: TaskConfig, arm: Arm) -> TaskConfig:
        config = cls.with_own_defaults(config).with_defaults({"object_size": usual_object_size(arm)})
        if config.scales is not None:
            return super().fit(config, arm)
        stiffness, damping = (tuple(float(f"{gain:.3g}") for gain in gains) for gains in servo_gains(arm))
        if config.servo_stiffness not in (None, stiffness) or config.servo_damping not in (None, damping):
            raise InputError("At a table the servos' gains follow from the arm, and cannot be set.")
        table = fit_tabletop(arm, config.size)
        seconds = round(cls.seconds * max(table.side / table.speed / BRISK_CROSSING, 1), 1)
        derived: dict[str, Any] = {"tolerance": config.size / 4, "episode_seconds": seconds}
        if config.control in ("tip", "position"):
            derived |= {"rate": 10, "servo_stiffness": stiffness, "servo_damping": damping}
        return super().fit(with_scales(config.with_defaults(derived), arm, tabletop=table), arm)

    def make_scene(self) -> Scene:
        config, shape = self.config, str(self.config.object)
        if config.has_mesh and Path(shape).is_dir():  # a run, which keeps its mesh
            thing = saved_object(Path(shape), config.object_size, config.object_mass, config.object_friction)
        else:
            sides = config.object_size or ()
            if shape == "box" and len(sides) == 1:
                sides = sides[0], 1.5 * sides[0], sides[0]
            thing = make_object(shape, sides, config.object_mass, config.object_friction or 0.0)
        objects = (
            replace(thing, shapes=tuple(replace(part, color=COLORS[index % 2]) for part in thing.shapes))
            for index in range(self.object_count)
        )
        return Scene(table=self.table.table, objects=tuple(objects), region=self.table.region)

    def sample(self, random: np.random.Generator) -> Episode:
        """Each object and the goal at a uniform place, at least two sizes from the others."""
        apart = 2 * max(self.scene.objects[0].size[:2])
        for _ in range(TRIES):
            places = self.table.center + self.table.side * random.uniform(
                -0.5, 0.5, (self.object_count + 1, 2)
            )
            objects = np.zeros((self.object_count, 7))
            half_yaws = random.uniform(-math.pi / 2, math.pi / 2, self.object_count)
            objects[:, :2], objects[:, 2] = places[1:], self.resting_height
            objects[:, 5], objects[:, 6] = np.sin(half_yaws), np.cos(half_yaws)
            target = self.sample_target(random, np.append(places[0], self.resting_height), objects)
            is_apart = length_of(places[1:, None] - places[1:]) + apart * np.eye(self.object_count) >= apart
            if is_apart.all() and length_of(target - objects[0, :3]) >= apart:
                return Episode(self.sample_start(random), target, objects)
        raise InputError(f"Objects of {self.size:g} m find no room on this arm's table. Lower object_size.")

    def sample_target(self, random: np.random.Generator, place: Floats, objects: Floats) -> Floats:
        """The target (3,). `place` is where an object would rest at a uniform point of the region."""
        return place

    def sample_start(self, random: np.random.Generator) -> Floats:
        """The tool above a uniform point of the region, as high as at home."""
        home, tool = self.tool.home[None], self.tool
        shift = self.table.side * random.uniform(-0.5, 0.5, 3) * (1, 1, 0)
        q = tool.joint_targets(home, self.arm.forward_kinematics(home) + shift, tool.yaw(home))
        return np.asarray((home if self.simulator.collides(q) else q)[0])

    def checked_target(self, values: Any) -> Floats:
        check_over_table("target", target := super().checked_target(values), self.table, self.arm.reach)
        return target

    def checked_objects(self, values: Any) -> Floats:
        for pose in (poses := super().checked_objects(values)):
            check_over_table("object", pose[:3], self.table, self.arm.reach)
        return poses

    def warm_up(self) -> None:
        self._checker = ContactSimulator(self.arm, Scene(table=self.table.table), self.config.period)
        self.check_clear(self.tool.home)

    def check_clear(self, q: Floats) -> None:
        if pairs := self._checker.touching_pairs(q):
            raise InputError("At this q, {} touches {}; move the arm clear first.".format(*min(pairs)))
        tip, tilt = self.arm.forward_kinematics(q), math.acos(np.clip(-self.arm.tip_rotation(q)[2, 2], -1, 1))
        away = abs(tip - (*self.table.center, self.table.height + self.table.side / 2)).max()
        if (
            away > self.table.side + 2 * self.size
            or tip[2] < self.table.height - self.size
            or tilt > MOST_TILT
        ):
            place, home = (" ".join(f"{value:.3f}" for value in values) for values in (tip, self.tool.home))
            raise InputError(
                f"At this q the tip is at {place} and {math.degrees(tilt):.0f}° from pointing down, far from "
                f"where the policy works. Move the arm over the region first, such as to q = {home}."
            )

    def achieved(self, now: Measurement) -> tuple[Floats, Floats]:
        return now.objects[:, 0, :3], now.object_velocity[:, 0]

    def observe(self, now: Measurement, goal: Floats) -> Blocks:
        size, half_side, speed = self.size, self.table.side / 2, self.speed
        position, velocity = self.achieved(now)
        tool_axes, axes = self.arm.tip_rotation(now.q), object_axes(now.objects[:, 0, 3:])
        to_object, closing = position - now.tip, tool_axes[:, :2, 1]
        blocks = at_scales("to_object", to_object, half_side, size, size / 4)
        blocks |= at_scales("to_goal", goal - position, half_side, size, size / 4)
        blocks |= at_scales("tip_velocity", now.tip_velocity, speed)
        blocks |= at_scales("object_velocity", velocity, speed)
        blocks |= at_scales("place", position - (*self.table.center, self.resting_height), half_side)
        blocks |= {
            "object_in_hand": np.tanh((to_object[:, None] @ tool_axes)[:, 0] / (size / 2)),
            "object_yaw": yaw_features(axes, closing, self.is_square),
            "hand_yaw": closing,
            "progress": 1 + 2 * np.stack([*self.progress(now, goal - position).values()], axis=1),
        }
        if self.arm.grasps:
            blocks |= {"opening": 2 * self.opening(now.q)[:, None] - 1}
        return blocks

    def opening(self, q: Floats) -> Floats:
        """(arms,), from 0 for a gripper that is shut to 1 for one that is open."""
        gripper = self.arm.description.gripper
        assert gripper is not None
        return (q[:, -1] - gripper.closed) / (gripper.open - gripper.closed)

    def nearness(self, error: Floats) -> Floats:
        """0 with no error (arms, n), and -1 at the region's side. It slopes both near and far."""
        far: Floats = np.minimum(length_of(error) / self.table.side, 2)
        return 0.6 * nearness(error, self.size / 4, self.table.side) - 0.4 * far

    def progress(self, now: Measurement | Outcome, way: Floats) -> dict[str, Floats]:
        """The terms of the reward that a controller can work out, for the `way` from object to goal.

        They are observed as well. A critic then reads off most of a state's worth, and can spend itself
        on the small part that an action changes.
        """
        return {
            "object": self.nearness(way),
            "arrival": -0.2 * np.minimum(length_of(way) / self.config.tolerance, 1),
            "hand": 0.5 * self.nearness(now.objects[:, 0, :3] - now.tip),
        }

    def reward(self, outcome: Outcome) -> dict[str, Floats]:
        motion = outcome.action[:, : outcome.action.shape[1] - self.arm.grasps]
        terms = self.progress(outcome, outcome.target - outcome.objects[:, 0, :3])
        terms["contact"] = -CONTACT_PENALTY * outcome.contact
        terms["motion"] = -MOTION_PENALTY * np.vecdot(motion, motion)
        if self.steers_tip:  # how much faster it was told to go down than it could
            blocked = outcome.tip_velocity[:, 2].clip(max=0) / self.speed - motion[:, 2]
            terms["press"] = -PRESS_PENALTY * outcome.touching.any(axis=1) * blocked.clip(0, 1)
        return terms

    def failures(self, played: Trajectories, tolerance: float) -> dict[str, Flags]:
        assert played.objects is not None and played.touching is not None and played.gripped is not None
        causes = {
            "touched itself or the table": played.contact.any(axis=1),
            "never touched the object": ~played.touching[..., 0].any(axis=1),
            "knocked an object off the table": (played.objects[:, -1, :, 2] < self.table.height).any(axis=1),
        }
        if self.arm.grasps:
            gripped, far = played.gripped[..., 0], played.distance[:, -1] > self.size
            causes |= {"never gripped it": ~gripped.any(axis=1), "dropped it": far & ~gripped[:, -1]}
        return causes | super().failures(played, tolerance)
