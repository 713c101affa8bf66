"""The settings of the task that follow from the arm."""

import math

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.envs.config import PERIOD, Scales, TaskConfig
from reacharm.robot.arm import Arm

RANGE_FRACTION = 0.9
"""Starts and targets come from this middle part of each joint's range."""


def fit_task(config: TaskConfig, arm: Arm) -> TaskConfig:
    """`config` with every setting that was left out filled in for `arm`."""
    if (
        config.scales is not None
        and len(config.scales.speed + config.scales.acceleration) != 2 * arm.joint_count
    ):
        raise InputError(
            f"task.scales are for another arm than this {arm.joint_count}-joint one; remove them."
        )
    if config.control and config.episode_seconds and config.scales:
        return config
    lower, upper = arm.inner_range(RANGE_FRACTION)
    starts, goals = np.random.default_rng(0).uniform(lower, upper, (2, 1024, arm.joint_count))
    # Never quite zero, so that an arm too weak to move still gets finite scales.
    spare_torque = np.maximum(arm.effort - abs(arm.gravity_torque(starts)), 0.05 * arm.effort)
    accelerations = spare_torque / np.diagonal(arm.mass_matrix(starts), axis1=1, axis2=2)
    distances = abs(arm.difference(goals, starts))
    travel = float(np.percentile(_travel_seconds(distances, arm.speed, np.median(accelerations, axis=0)), 99))
    derived = {
        "control": "torque" if arm.description.name == "arm3" else "computed-torque",
        "episode_seconds": round(math.ceil(max(3.0, 1.5 + travel) / PERIOD) * PERIOD, 6),
        "scales": _scales(arm, config.tolerance, starts, distances, np.percentile(accelerations, 10, axis=0)),
    }
    return config.model_copy(update={key: derived[key] for key in derived if getattr(config, key) is None})


def _scales(
    arm: Arm, tolerance: float, poses: Floats, distances: Floats, sure_acceleration: Floats
) -> Scales:
    ranges = arm.upper - arm.lower
    # Files often give placeholder speeds; no joint needs to cross its range in under 0.8 s.
    speed = np.minimum.reduce([arm.speed, ranges / 0.8, np.sqrt(sure_acceleration * ranges / 2)])
    acceleration = np.minimum(speed / 0.15, sure_acceleration)
    tip_speed = (np.linalg.norm(arm.jacobian(poses), axis=1).mean(axis=0) * speed).max()
    return Scales(
        length=arm.reach,
        fine_length=min(2 * tolerance, arm.reach / 8),
        speed=tuple(speed),
        acceleration=tuple(acceleration),
        time=float(np.median(_travel_seconds(distances, speed, acceleration))),
        fine_time=float(np.clip(3 * tolerance / tip_speed, 0.003, 0.025)),
    )


def _travel_seconds(distances: Floats, speed: Floats, acceleration: Floats) -> Floats:
    """Each move's time (moves,): its slowest joint speeds up, cruises if it has room, and brakes."""
    peak = np.minimum(speed, np.sqrt(distances * acceleration))
    return np.asarray((distances / peak + peak / acceleration).max(axis=1))
