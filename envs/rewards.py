"""Rewards. Each maps the outcome of a step, for a batch of arms, to named terms that add up to the reward."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.envs.config import LOOK_AHEAD, Scales
from reacharm.envs.controller import length_of
from reacharm.robot.mechanics.vectors import compiled

CONTACT_PENALTY, JITTER_PENALTY = 0.1, 0.04


@dataclass
class Outcome:
    """Where a step left the arms. Every array has one row for each arm."""

    q: Floats
    qd: Floats
    tip: Floats
    tip_velocity: Floats
    """Relative to the target, if that moves."""
    target: Floats
    """The point (arms, 3)."""
    distance: Floats
    """Metres from the tip to the target, (arms,)."""
    angle: Floats | None
    """Radians from the tip's orientation to a pose goal's, (arms,)."""
    time_to_go: Floats | None
    """Each joint's distance from the joint goal in seconds, (arms, joints); None with no guidance."""
    course: Floats | None
    """The joint speeds that lead to the joint goal, as parts of `scales.speed`."""
    action: Floats
    """Cut to [-1, 1], (arms, joints)."""
    torque_change: Floats
    """Since the step before, as a fraction of the effort limits, (arms, joints)."""
    contact: Flags
    is_success: Flags
    """The tip is within the tolerance and at rest, (arms,)."""
    scales: Scales
    tolerance: float


Reward = Callable[[Outcome], Mapping[str, Floats] | Floats]


def dense(outcome: Outcome) -> dict[str, Floats]:
    """Nearness, less penalties. Never above zero.

    Nearness counts speed as well as place. A torque hardly moves the arm within one step, but changes its
    speed at once, so this tells the critic of an action's worth without a long wait.
    """
    scales, time_to_go = outcome.scales, outcome.time_to_go
    heading_for = outcome.tip + LOOK_AHEAD * outcome.tip_velocity
    terms = {
        "tip": _nearness(outcome.target - heading_for, scales.fine_length / 6, scales.length),
        "contact": -CONTACT_PENALTY * outcome.contact,
        "jitter": -JITTER_PENALTY * length_of(outcome.torque_change),
    }
    if time_to_go is not None and outcome.course is not None:
        terms["tip"] = 0.1 * terms["tip"]
        terms["joints"] = 0.1 * _nearness(time_to_go, scales.fine_time / 6, scales.time)
        terms["course"] = _nearness(outcome.course - outcome.qd / scales.speed, 0.05, 2.0)
    return terms


@compiled
def _nearness(error: Floats, near: float, far: float) -> Floats:
    """0 with no error and -1 at `far`. Halving the error pays the same all the way down to `near`."""
    return np.asarray(-np.log1p(length_of(error) / near) / np.log1p(far / near))


OF_DISTANCE: dict[str, Callable[[Floats, float], Floats]] = {
    "distance": lambda distance, tolerance: -distance,
    "sparse": lambda distance, tolerance: (distance <= tolerance) - 1.0,
}
"""The rewards that depend on the tip's distance in metres alone."""

REWARDS: dict[str, Reward] = {
    "dense": dense,
    "distance": lambda outcome: {"tip": OF_DISTANCE["distance"](outcome.distance, outcome.tolerance)},
    "sparse": lambda outcome: {"arrival": OF_DISTANCE["sparse"](outcome.distance, outcome.tolerance)},
}
