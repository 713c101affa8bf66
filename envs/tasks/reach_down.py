"""Reach a point with the tool pointing down, at any turn about the vertical. Five joints can do that."""

from itertools import islice
from typing import Any, ClassVar

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.envs.planning.joint_goals import EXACT
from reacharm.envs.scaling import RANGE_FRACTION
from reacharm.envs.tasks.reach_pose import ReachPose
from reacharm.envs.tasks.task import TRIES
from reacharm.robot.simulator import Simulator

DOWN = 0.0, 0.0, -1.0
_TRIAL_DRAWS, _LEAST_FOUND = 200, 4


class ReachDown(ReachPose):
    defaults: ClassVar[dict[str, Any]] = {"goal": "down"}
    gripper = "shut"  # so that the tip is the grasp point, and its z axis is the way that the tool points
    target_size, least_joints = 3, 1

    def aim(self, target: Floats) -> Floats:
        return np.append(target, DOWN)

    def prepare(self, simulator: Simulator) -> None:
        self.simulator, random = simulator, np.random.default_rng(0)
        found = (point for _ in range(_TRIAL_DRAWS) if (point := self._draw(random)) is not None)
        if self.config.target is None and len([*islice(found, _LEAST_FOUND)]) < _LEAST_FOUND:
            raise self._cannot_point_down()
        super().prepare(simulator)

    def sample_target(self, random: np.random.Generator) -> Floats:
        if self.config.target is not None:
            return super().sample_target(random)
        for _ in range(TRIES):
            if (point := self._draw(random)) is not None:
                return point
        raise self._cannot_point_down()

    def _draw(self, random: np.random.Generator) -> Floats | None:
        """A target as a point goal would draw it, if the tool can also be there pointing down."""
        point = self.arm.forward_kinematics(self.free_configuration(random))
        starts = random.uniform(self.arm.lower, self.arm.upper, (4, self.arm.joint_count))
        solutions, misses = self.arm.inverse_kinematics(self.aim(point), starts, RANGE_FRACTION)
        is_free = any(not self.simulator.collides(q[None]) for q in solutions[misses <= EXACT])
        return point if is_free else None

    def _cannot_point_down(self) -> InputError:
        return InputError(
            f"With its {self.arm.joint_count} joints, this arm can point its tool down almost nowhere. "
            "Use goal point."
        )
