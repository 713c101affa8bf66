"""What happened in a set of episodes, and the measures that follow from it."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.envs.config import TaskConfig

HOLD_SECONDS = 0.5
CATCH_UP_SECONDS = 1.0
"""The time that an arm has to reach a moving target, before its tracking error counts."""


@dataclass
class Trajectories:
    """Full-length episodes. Sample 0 is the start, and sample t is the state after t steps."""

    period: float
    """Seconds between samples."""
    target: Floats
    """(episodes, samples, 3), metres; or (episodes, samples, 7) with a pose goal's quaternion."""
    tip: Floats
    """(episodes, samples, 3), metres."""
    q: Floats
    """(episodes, samples, joints)"""
    qd: Floats
    """(episodes, samples, joints)"""
    torque: Floats
    """(episodes, samples, joints): commanded over the step that led to the sample; zero at sample 0."""
    contact: Flags
    """(episodes, samples): whether the arm touched anything in that step."""
    distance: Floats
    """(episodes, samples), metres to the target from the tip, or from the object that is to be moved."""
    action: Floats | None = None
    """(episodes, samples, size). Like those that follow, it is of the step that led to the sample."""
    reward: Floats | None = None
    servo_target: Floats | None = None
    conditions_met: Flags | None = None
    """(episodes, samples): what the task asks for besides nearness."""
    objects: Floats | None = None
    """(episodes, samples, objects, 7)"""
    object_scales: Floats | None = None
    """(episodes, samples, objects), where their sizes vary."""
    touching: Flags | None = None
    gripped: Flags | None = None
    angle: Floats | None = None
    """(episodes, samples), radians from the tip's orientation to a pose goal's."""
    angle_tolerance: float = math.pi

    def __len__(self) -> int:
        return len(self.q)

    @classmethod
    def of(cls, infos: list[dict[str, Array]], config: TaskConfig) -> Self:
        """From a vector env's info at its reset and after each step. What a reset lacks starts at zero."""
        arrays: dict[str, Any] = {}
        for name in infos[-1].keys() & {field.name for field in fields(cls)}:
            zero = np.zeros_like(infos[-1][name])
            arrays[name] = np.stack([info.get(name, zero) for info in infos], axis=1)
        if "servo_target" in arrays:
            arrays["servo_target"][:, 0] = arrays["q"][:, 0]
        return cls(config.period, **arrays, angle_tolerance=math.radians(config.angle_tolerance or 180))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        names = [field.name for field in fields(cls) if np.ndim(getattr(parts[0], field.name))]
        joined: dict[str, Any] = {name: np.concatenate([getattr(p, name) for p in parts]) for name in names}
        return replace(parts[0], **joined)

    @property
    def time(self) -> Floats:
        """(samples,), seconds."""
        return np.arange(self.q.shape[1]) * self.period

    def holding(self, values: Array) -> Array:
        """The samples of the last half second, both of its ends included."""
        return values[:, -1 - math.ceil(HOLD_SECONDS / self.period - 1e-9) :]

    def within(self, tolerance: float) -> Flags:
        """(episodes, samples): within `tolerance`, and meeting the task's other conditions."""
        near = self.distance <= tolerance
        return near if self.conditions_met is None else near & self.conditions_met

    def tracking_error(self) -> Floats:
        """(episodes,): the root mean square distance once the arm has had time to catch up."""
        first = min(round(CATCH_UP_SECONDS / self.period), self.q.shape[1] - 1)
        return np.asarray(np.sqrt(np.mean(self.distance[:, first:] ** 2, axis=1)))

    def success(self, tolerance: float) -> Flags:
        """(episodes,): within `tolerance` for all of the last half second, having touched nothing."""
        return np.asarray(self.holding(self.within(tolerance)).all(axis=1) & ~self.contact.any(axis=1))

    def settle_seconds(self, tolerance: float) -> Floats:
        """(episodes,): when the tip came within `tolerance` for good; infinite if it ended outside."""
        stays_inside = np.logical_and.accumulate(self.within(tolerance)[:, ::-1], axis=1).sum(axis=1)
        return np.where(stays_inside > 0, (self.q.shape[1] - stays_inside) * self.period, np.inf)

    def effort(self, limits: Floats) -> Floats:
        """(episodes,): root mean square of torque over time and joints, as a fraction of `limits`."""
        return np.asarray(np.sqrt(np.mean((self.torque[:, 1:] / limits) ** 2, axis=(1, 2))))

    def jitter(self, limits: Floats) -> Floats:
        """(episodes, joints): mean change of torque per step while holding, as a fraction of `limits`."""
        return np.asarray(abs(np.diff(self.holding(self.torque), axis=1)).mean(axis=1) / limits)
