"""Where episodes start and what they aim for."""

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import pose_within_limits
from reacharm.envs.config import TaskConfig
from reacharm.envs.joint_goals import EXACT, JointGoals
from reacharm.envs.scaling import RANGE_FRACTION
from reacharm.robot.simulator import Simulator

_TRIES = 2000


class Episodes:
    def __init__(self, config: TaskConfig, simulator: Simulator, joint_goals: JointGoals) -> None:
        self._config, self._simulator = config, simulator
        self._arm = arm = simulator.arm
        self._range = arm.inner_range(RANGE_FRACTION)
        self._home = None if config.home is None else pose_within_limits("home pose", config.home, arm)
        if self._home is not None and (pairs := simulator.touching_pairs(self._home)):
            raise InputError("In the home pose, {} touches {}; choose a free pose.".format(*min(pairs)))
        if config.target is not None:
            joint_goals.find(self._range.mean(axis=0), np.array(config.target))
        if config.target_box is not None:
            if (point := self._point_in_box(np.random.default_rng(0))) is None:
                raise InputError(
                    "The arm reaches almost none of target_box; see its workspace with reacharm inspect."
                )
            self._known_point = point

    def start(self, random: np.random.Generator) -> Floats:
        return self._free_pose(random) if self._home is None else self._home

    def target(self, random: np.random.Generator) -> Floats:
        if self._config.target is not None:
            return np.array(self._config.target)
        if self._config.target_box is not None:
            point = self._point_in_box(random)
            return self._known_point if point is None else point
        return self._arm.forward_kinematics(self._free_pose(random))

    def _free_pose(self, random: np.random.Generator) -> Floats:
        lower, upper = self._range
        for _ in range(_TRIES):
            pose = lower + (upper - lower) * random.random((1, len(lower)))
            if not self._simulator.collides(pose):
                return np.asarray(pose[0])
        a, b = min(self._simulator.touching_pairs(pose[0]))
        raise InputError(
            f"The arm touches something in every pose, such as {a} with {b}; check the floor's height."
        )

    def _point_in_box(self, random: np.random.Generator) -> Floats | None:
        """Uniform over the part of the box that the arm can reach; None if none was found."""
        arm, (lower, upper) = self._arm, np.sort(self._config.target_box or (), axis=0)
        for attempt in range(_TRIES):
            point = random.uniform(lower, upper, 3)
            poses, misses = arm.inverse_kinematics(
                point, random.uniform(arm.lower, arm.upper, (8, arm.joint_count))
            )
            # A planar arm meets no random point. In the end, take the nearest that it does reach.
            for pose in poses[misses <= (EXACT if attempt < _TRIES // 20 else misses.min() + EXACT)]:
                tip = arm.forward_kinematics(pose)
                if (abs(tip - tip.clip(lower, upper)) <= EXACT).all() and not self._simulator.collides(
                    pose[None]
                ):
                    return np.asarray(tip.clip(lower, upper))
        return None
