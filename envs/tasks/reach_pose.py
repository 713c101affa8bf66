"""Reach a point and an orientation. A target is seven numbers: x, y, z and a quaternion x, y, z, w."""

import math
from typing import Any, ClassVar

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.common.errors import InputError
from reacharm.envs.config import TaskConfig
from reacharm.envs.measurement import Measurement, Snapshot
from reacharm.envs.rewards import Outcome
from reacharm.envs.tasks.reach import Reach
from reacharm.envs.trajectories import Trajectories
from reacharm.robot.arm import Arm


class ReachPose(Reach):
    defaults: ClassVar[dict[str, Any]] = {"goal": "pose", "angle_tolerance": 5.0}
    options = ("goal", "guidance", "obstacles", "home", "target", "angle_tolerance")
    target_size = 7
    least_joints: ClassVar[int] = 6

    @classmethod
    def fit(cls, config: TaskConfig, arm: Arm) -> TaskConfig:
        if arm.joint_count < cls.least_joints:
            hint = " Try goal down." * (arm.joint_count > 3)
            raise InputError(
                f"A pose goal needs six or more joints, and this arm has {arm.joint_count}.{hint}"
            )
        if config.guidance == "none":
            raise InputError(f"goal {cls.defaults['goal']} needs guidance ik.")
        if config.reward in ("distance", "sparse"):
            raise InputError(f"The {config.reward} reward ignores orientation.")
        return super().fit(config, arm)

    def target_at(self, q: Floats) -> Floats:
        return np.append(self.arm.forward_kinematics(q), self.arm.tip_orientation(q))

    def achieved_goal(self, now: Measurement) -> None:
        return None

    def outcome(self, step: Snapshot, goal: Floats) -> Outcome:
        outcome = super().outcome(step, goal)
        outcome.angle = self.true_arm.angle_from(step.now.q, goal[:, self.guide.target][:, 3:])
        return outcome

    def conditions(self, outcome: Outcome) -> Flags:
        return np.asarray(outcome.angle) <= math.radians(self.config.angle_tolerance or 0)

    def statistics(self, played: Trajectories) -> dict[str, Any]:
        final_angle = math.degrees(np.median(np.asarray(played.angle)[:, -1]))
        return {"angle_tolerance_deg": self.config.angle_tolerance, "median_angle_deg": final_angle}
