"""Where episodes start and what they aim for."""

from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import checked_target, within_limits
from reacharm.envs.config import PERIOD, TaskConfig
from reacharm.envs.planning.joint_goals import EXACT
from reacharm.envs.scaling import RANGE_FRACTION
from reacharm.robot.simulator import Simulator

_TRIES = 2000


class Episodes:
    def __init__(self, config: TaskConfig, simulator: Simulator) -> None:
        self._config, self._simulator = config, simulator
        self._arm = arm = simulator.arm
        self._range = arm.inner_range(RANGE_FRACTION)
        self._home = None if config.home is None else self.checked_start("home pose", config.home)
        if config.target_box is not None:
            if (point := self._point_in_box(np.random.default_rng(0))) is None:
                raise InputError(
                    "The arm reaches almost none of target_box without touching something; "
                    "see its workspace with reacharm inspect."
                )
            self._known_point = point

    def checked_start(self, name: str, values: ArrayLike) -> Floats:
        q = within_limits(name, values, self._arm)
        if pairs := self._simulator.touching_pairs(q):
            raise InputError("In the {}, {} touches {}; choose a free pose.".format(name, *min(pairs)))
        return q

    def start(self, random: np.random.Generator) -> Floats:
        return self._free_pose(random) if self._home is None else self._home

    def target(self, random: np.random.Generator) -> Floats:
        if self._config.target is not None:
            return checked_target(self._config.target, self._config.target_size)
        if self._config.target_box is not None:
            point = self._point_in_box(random)
            return self._known_point if point is None else point
        pose = self._free_pose(random)
        point = self._arm.forward_kinematics(pose)
        return np.append(point, self._arm.tip_orientation(pose)) if self._config.goal == "pose" else point

    def path(self, random: np.random.Generator, samples: int) -> Floats:
        """A moving target (samples, 3): the tip's way as each joint swings in two slow waves.

        So it is smooth, and can be followed. Its peak speed is `target_speed`, if the arm has room for that.
        """
        arm, (lower, upper) = self._arm, self._range
        time, speed = PERIOD * np.arange(samples)[:, None, None], self._config.target_speed or 0.0
        for attempt in count():
            start = self._free_pose(random)
            sizes, phases, rates = random.random((3, 2, arm.joint_count))
            angles = 2 * np.pi * phases + (0.5 + 2.5 * rates) * time  # each wave takes 2 to 12 s
            swing = 0.01 * (upper - lower) * (sizes * np.sin(angles)).sum(axis=1)
            swing -= swing[0]
            for _ in range(4):  # the tip's speed is only roughly in step with the swing's size
                poses = start + swing
                path = arm.forward_kinematics(poses)
                excess = np.linalg.norm(np.diff(path, axis=0), axis=1).max() / (PERIOD * speed)
                swing /= max(float(excess), 1e-3) / 0.99
            fits = (arm.continuous | ((lower <= poses) & (poses <= upper))).all()
            if excess <= 1 and fits and not self._simulator.collides(poses[::3]):
                break
            if attempt >= _TRIES // 20:
                speed *= 0.9
        return path

    def _free_pose(self, random: np.random.Generator) -> Floats:
        lower, upper = self._range
        for _ in range(_TRIES):
            pose = lower + (upper - lower) * random.random((1, len(lower)))
            if not self._simulator.collides(pose):
                return np.asarray(pose[0])
        a, b = min(self._simulator.touching_pairs(pose[0]))
        raise InputError(
            f"The arm touches something in every pose, such as {a} with {b}; check the floor or obstacles."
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
