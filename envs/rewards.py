"""Rewards. Each maps the outcome of a step, for a batch of arms, to named terms that add up to the reward."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from reacharm.common.arrays import Flags, Floats
from reacharm.envs.config import Scales
from reacharm.envs.controller import X, length_of


@dataclass
class Outcome:
    """Where a step left the arms. Every array has one row for each arm."""

    q: Floats
    qd: Floats
    tip: Floats
    tip_velocity: Floats
    target: Floats
    distance: Floats
    """Metres from the tip to the target, (arms,)."""
    time_to_go: Floats | None
    """Each joint's distance from the joint goal in seconds, (arms, joints); None with no guidance."""
    action: Floats
    torque_change: Floats
    """Since the step before, as a fraction of the effort limits, (arms, joints)."""
    contact: Flags
    is_success: Flags
    """The tip is within the tolerance and at rest, (arms,)."""
    scales: Scales


Reward = Callable[[Outcome], Mapping[str, Floats] | Floats]


def dense(outcome: Outcome) -> dict[str, Floats]:
    """Nearness, less penalties. Never above zero."""
    scales = outcome.scales
    ahead = X("LOOK", 0.08)
    tip = _farness(
        length_of(outcome.target - outcome.tip - ahead * outcome.tip_velocity),
        scales.length,
        scales.fine_length,
    )
    terms = {
        "tip": -tip,
        "contact": -X("CONTACT", 1.0) * outcome.contact,
        "jitter": -X("JIT", 0.02) * length_of(outcome.torque_change),
    }
    if outcome.time_to_go is not None:
        terms["tip"] *= X("TIP", 0.2)
        terms["joints"] = -(1 - X("TIP", 0.2)) * _farness(
            length_of(outcome.time_to_go - ahead * outcome.qd / scales.speed), scales.time, scales.fine_time
        )
    return {k: v * X("RS", 1.0) for k, v in terms.items()}


def distance(outcome: Outcome) -> dict[str, Floats]:
    """Minus the tip's distance from the target, in metres."""
    return {"tip": -outcome.distance}


def sparse(outcome: Outcome) -> dict[str, Floats]:
    """0 once the tip rests on the target, and -1 until then."""
    return {"arrival": outcome.is_success - 1.0}


REWARDS: dict[str, Reward] = {"dense": dense, "distance": distance, "sparse": sparse}


def _farness(error: Floats, far: float, near: float) -> Floats:
    """About 1 at `far`. The line draws the arm in from afar; the logarithm pays for the last millimetres."""
    near *= X("RN", 0.15)
    w = X("LOGW", 0.8)
    return np.asarray((1 - w) * error / far + w * np.log1p(error / near) / np.log1p(far / near))
