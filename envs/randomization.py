"""Domain randomisation: how the real arm and objects may differ from their model, and the `vary` setting."""

from copy import copy
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from reacharm.common.arrays import Array, Floats
from reacharm.common.settings import Settings
from reacharm.envs.measurement import Measurement
from reacharm.envs.servo_errors import SERVO_ERRORS, ServoErrors
from reacharm.robot.arm import Arm, Perturbation
from reacharm.robot.mechanics import orientation
from reacharm.robot.scene import Scene


def _one_value_will_do(value: Any) -> Any:
    ends = [value] if np.isscalar(value) else value
    if not isinstance(ends, list | tuple) or len(ends) not in (1, 2) or any(type(e) is bool for e in ends):
        raise ValueError(f"Give one number, or two as [low, high], but got {value!r}.")
    return ends[0], ends[-1]


def _low_comes_first(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"Write [low, high] with low first, but got {list(ends)}.")
    return ends


def _one_range_will_do(value: Any) -> Any:
    has_ranges = isinstance(value, list | tuple) and any(isinstance(each, list | tuple) for each in value)
    return value if has_ranges else [value]


type Range[Number] = Annotated[
    tuple[Number, Number], BeforeValidator(_one_value_will_do), AfterValidator(_low_comes_first)
]


class Vary(Settings):
    """Each episode draws from these ranges, for each link or joint apart. What is left out stays exact."""

    mass: Range[Annotated[float, Field(ge=0.01, le=100)]] | None = None
    """A factor on a link's mass and inertia."""
    payload: Range[Annotated[float, Field(ge=0, le=1e4)]] | None = None
    """Kilograms at the tip."""
    damping: Range[Annotated[float, Field(ge=0, le=1000)]] | None = None
    """A factor on a joint's damping."""
    friction: Annotated[tuple[Range[float], ...], BeforeValidator(_one_range_will_do)] | None = None
    """N·m added to a joint's friction: one range for all joints, or a list of ranges."""
    strength: Range[Annotated[float, Field(ge=0.01, le=100)]] | None = None
    """A factor on the torque that a motor really gives."""
    noise: Range[Annotated[float, Field(ge=0, le=1)]] | None = None
    """The standard deviation of a measured position, in radians. A speed's is this much per step."""
    delay: Range[Annotated[int, Field(ge=0, le=50)]] | None = None
    """Whole steps from a command to its effect."""
    resolution: Range[Annotated[float, Field(ge=0, le=1)]] | None = None
    """Radians in one tick of a servo's target and reading."""
    dead_band: Range[Annotated[float, Field(ge=0, le=1)]] | None = None
    """Radians of error, to either side, that a servo ignores."""
    backlash: Range[Annotated[float, Field(ge=0, le=1)]] | None = None
    """Radians that a servo's target goes back before its joint follows."""
    object_size: Range[Annotated[float, Field(ge=0.5, le=1.5)]] | None = None
    """A factor on an object's size."""
    object_mass: Range[Annotated[float, Field(ge=0.01, le=100)]] | None = None
    """A factor on its mass."""
    object_friction: Range[Annotated[float, Field(ge=0, le=10)]] | None = None
    """A factor on its friction."""
    object_noise: Range[Annotated[float, Field(ge=0, le=1)]] | None = None
    """The standard deviation of its measured position, in metres. Its corners are turned by as much."""


class Randomizer:
    """Draws each arm's perturbation anew for each episode, and its sensors' errors for each step."""

    def __init__(
        self, arm: Arm, vary: Vary, period: float, scene: Scene, randoms: list[np.random.Generator]
    ) -> None:
        self._vary, self._period, self._randoms = vary, period, randoms
        count, joints, objects = len(randoms), arm.joint_count, len(scene.objects)
        self._noise_unit = arm.radian / [[1.0], [period]]
        self._radii = np.array([np.linalg.norm(each.size) / 2 for each in scene.objects])[:, None]
        self.state: dict[str, Array] = {
            "mass": np.ones((count, len(arm.bodies.joints))),
            "payload": np.zeros(count),
            "damping": np.ones((count, joints)),
            "friction": np.zeros((count, joints)),
            "strength": np.ones((count, joints)),
            "noise": np.zeros(count),
            "delay": np.zeros(count, np.int64),
            **{f"object_{name}": np.ones((count, objects)) for name in ("size", "mass", "friction")},
            "object_noise": np.zeros((count, objects)),
            "misreading": np.zeros((count, 2, joints)),
            "object_misreading": np.zeros((count, 2, objects, 6)),  # this step's and the last one's
            "commands": np.zeros((count, 1 + max(vary.delay or [0]), joints)),  # the newest first
        }
        self._servos = None
        if any(max(getattr(vary, name) or [0]) for name in SERVO_ERRORS):
            self._servos = ServoErrors(arm, vary, period, count)
            self.state |= self._servos.state

    def restart(self, index: int, resting_command: Floats | float) -> None:
        if self._servos is not None:  # from a stream of their own, which leaves the episodes as they are
            aside = np.random.default_rng(copy(self._randoms[index].bit_generator).random_raw())
            self._servos.restart(index, resting_command, aside)
        for name, ends in self._vary:
            if name in SERVO_ERRORS:
                continue
            values = self.state[name]
            # Drawn even if unused, so that varying one more thing doesn't change the others.
            share = self._randoms[index].random(values.shape[1:])
            if ends is not None:
                low, high = np.transpose(ends)
                values[index] = low + share * (high - low + (name == "delay"))
        self.state["commands"][index] = resting_command
        self._draw_errors(index)
        self.state["object_misreading"][index, 1] = self.state["object_misreading"][index, 0]

    def perturbation(self, index: int) -> Perturbation:
        return Perturbation(*(self.state[name][index] for name in Perturbation._fields))

    def arriving(self, command: Floats, q: Floats) -> Floats:
        """A step begins, with the arms at q: the command that the motors follow in it."""
        commands = self.state["commands"]
        commands[:, 1:], commands[:, 0] = commands[:, :-1].copy(), command
        for index in range(len(command)):
            self._draw_errors(index)
        delayed = np.asarray(commands[np.arange(len(command)), self.state["delay"]])
        return delayed if self._servos is None else self._servos.followed(delayed, q)

    def misread(self, truth: Measurement) -> tuple[Floats, Floats, Floats, Floats]:
        """The sensors' q, qd, objects and object_velocity."""
        errors = self.state["misreading"] * self.state["noise"][:, None, None] * self._noise_unit
        q, qd, objects, velocity = truth.q + errors[:, 0], truth.qd + errors[:, 1], *truth[-2:]
        if self._servos is not None:
            q, qd = self._servos.read(q, qd)
        if self._vary.object_noise:
            scale = self.state["object_noise"][..., None]
            error, last_error = self.state["object_misreading"].swapaxes(0, 1) * scale
            quaternions = orientation.rotated(objects[..., 3:], error[..., 3:] / self._radii)
            objects = np.concatenate([objects[..., :3] + error[..., :3], quaternions], axis=-1)
            velocity = velocity + (error - last_error)[..., :3] / self._period
        return q, qd, objects, velocity

    def _draw_errors(self, index: int) -> None:
        random, of_objects = self._randoms[index], self.state["object_misreading"][index]
        random.standard_normal(out=self.state["misreading"][index])
        if of_objects.size:
            of_objects[1], of_objects[0] = of_objects[0], random.standard_normal(of_objects[0].shape)
