"""The settings of the task that follow from the arm."""

import math
from copy import copy
from typing import Any

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.envs.checks import per_joint
from reacharm.envs.config import Scales, TaskConfig
from reacharm.envs.randomization import Vary
from reacharm.envs.servo_errors import SERVO_ERRORS
from reacharm.robot.arm import Arm
from reacharm.robot.loading.limits import TOLERATED_OVERLOAD
from reacharm.robot.mechanics.dynamics import GRAVITY
from reacharm.robot.tabletop import Tabletop

RANGE_FRACTION = 0.9
"""Starts and targets come from this middle part of each joint's range."""
SERVO_SAG = 0.05
"""Radians by which the most loaded joint's servo gives way, unless its stiffness is set."""


def fit_to_arm(config: TaskConfig, arm: Arm) -> TaskConfig:
    """`config` with every setting that was left out filled in for `arm`."""
    if (scales := config.scales) and any(
        len(values) != arm.joint_count
        for values in (scales.speed, scales.acceleration, scales.lead or scales.speed)
    ):
        raise InputError(
            f"task.scales are for another arm than this {arm.joint_count}-joint one; remove them."
        )
    config = config.model_copy(update=_limits(config, arm))
    if not (config.control and config.episode_seconds and config.scales):
        config = with_scales(config, arm)
    if config.control == "position":
        config = _with_servos(config, arm)
    if config.randomize or config.vary:
        config = _with_variation(config, arm)
    return config


def slowed(arm: Arm, config: TaskConfig) -> Arm:
    """A twin that is only as fast as the user's limits let it be, for scales and time limits to follow."""
    limits, twin = _limits(config, arm), copy(arm)
    # A cruising speed is one that a joint gains within a quarter of a radian.
    gained = np.sqrt(np.array(limits.get("max_acceleration", np.inf)) * arm.radian / 2)
    twin.speed = np.minimum(arm.speed, np.minimum(limits.get("max_speed", np.inf), gained))
    return twin


def _limits(config: TaskConfig, arm: Arm) -> dict[str, tuple[float, ...]]:
    given = {"max_speed": config.max_speed, "max_acceleration": config.max_acceleration}
    return {name: per_joint(name, values, arm) for name, values in given.items() if values}


def usual_variation(config: TaskConfig, arm: Arm) -> Vary:
    """The ranges of `randomize`."""
    q = _configurations(arm)[0]
    spare_torque = (0.85 * arm.effort - 1.25 * abs(arm.gravity_torque(q))).clip(0)
    liftable = (spare_torque / (GRAVITY * abs(arm.jacobian(q)[:, 2]) + 1e-12)).min(axis=1)
    payload = min(0.07 * arm.body_table["mass"][1:].sum(), np.percentile(liftable, 5))
    most_friction = arm.friction / 2 + 0.02 * _load(config, arm)
    objects: dict[str, Any] = {}
    if config.object is not None:
        objects = {"object_size": (0.9, 1.1), "object_mass": (0.5, 1.5), "object_friction": (0.6, 1.4)}
        objects["object_noise"] = 0.0, rounded(0.03 * config.size)
    # Small beside the turn that moves the tip by the tolerance. For 1 cm in 40, a tick is 1/4096 of a turn.
    shares, turn = zip(SERVO_ERRORS, (0.06, 0.08, 0.2), strict=True), min(config.tolerance / arm.reach, 0.1)
    servos: dict[str, Any] = {name: (0.0, rounded(share * turn)) for name, share in shares}
    return Vary(
        **objects,
        **(servos if config.has_servos else {}),
        mass=(0.75, 1.25),
        payload=(0.0, rounded(payload)),
        damping=(0.5, 1.5),
        friction=tuple(zip(map(rounded, 0 - arm.friction / 2), map(rounded, most_friction), strict=True)),
        strength=(0.85, 1.15),
        noise=(0.0, 5e-4),
        delay=(0, int(config.period < 0.05)),  # a longer step is far longer than a real delay
    )


def check_can_hold(config: TaskConfig, arm: Arm) -> None:
    """Refuse a payload that the motors cannot lift, or servos that would sag out of the joints' range."""
    q = _configurations(arm)[0]
    payload = max(config.vary.payload or [0.0]) if config.vary else 0.0
    own, per_kilogram = arm.gravity_torque(q), GRAVITY * arm.jacobian(q)[:, 2]
    load = own + payload * per_kilogram
    too_heavy = ((abs(load) > arm.effort) & (abs(own) <= arm.effort)).mean(axis=0)
    for joint in np.flatnonzero(too_heavy > 2 * TOLERATED_OVERLOAD):
        raise InputError(
            f"Joint {arm.joint_names[joint]!r} cannot lift a payload of {payload:g} kg in "
            f"{too_heavy[joint]:.0%} of configurations. Lower vary.payload."
        )
    aim = q + load / (config.servo_stiffness or np.inf)
    too_soft = ((aim < arm.stops[0]) | (aim > arm.stops[1]) | (abs(aim - q) > 1)).mean(axis=0)
    for joint in np.flatnonzero(too_soft > 2 * TOLERATED_OVERLOAD):
        raise InputError(
            f"The servo of {arm.joint_names[joint]!r} is too soft to hold the arm up: it gives way by "
            f"up to {abs(aim - q)[:, joint].max():.2g}. Raise servo_stiffness."
        )


def _with_variation(config: TaskConfig, arm: Arm) -> TaskConfig:
    vary = config.vary or Vary()
    if config.randomize:
        vary = usual_variation(config, arm).model_copy(update=vary.model_dump(exclude_none=True))
    elif vary.damping and not arm.damping.any():
        raise InputError("vary.damping would change nothing: it is a factor, and this arm has no damping.")
    for name, ends in vary:
        if ends and name.startswith("object") and config.object is None:
            raise InputError(f"vary.{name} would change nothing: the task {config.name} has no object.")
        if name in SERVO_ERRORS and ends and any(ends) and not config.has_servos:
            raise InputError(f"vary.{name} is for servos, and control {config.control} has none.")
    if vary.friction is not None:
        vary = vary.model_copy(update={"friction": per_joint("vary.friction", vary.friction, arm)})
    return config.model_copy(update={"vary": vary}).with_defaults({"history": True})


def _with_servos(config: TaskConfig, arm: Arm) -> TaskConfig:
    """Gains from the load, as a file's effort limits are often placeholders. Stronger joints are stiffer."""
    scales, load = _scales_of(config), _load(config, arm)
    sag = SERVO_SAG * arm.radian
    usual = [*map(rounded, arm.effort * (load / arm.effort).max() / sag)]
    stiffness = np.array(per_joint("servo_stiffness", config.servo_stiffness or usual, arm))
    nearly_critical = 1.4 * np.sqrt(stiffness * _inertia(arm))
    usual = [*map(rounded, np.maximum(nearly_critical, config.period * stiffness))]
    damping = np.array(per_joint("servo_damping", config.servo_damping or usual, arm))
    lead = 2 * (load + (damping + arm.damping) * scales.speed) / stiffness + config.period * np.array(
        scales.speed
    )
    gains = {"servo_stiffness": tuple(stiffness.tolist()), "servo_damping": tuple(damping.tolist())}
    scales = scales.model_copy(update={"lead": scales.lead or tuple(lead.tolist())})
    return config.model_copy(update=gains | {"scales": scales})


def _load(config: TaskConfig, arm: Arm) -> Floats:
    """The torque (joints,) that a brisk move needs."""
    weight = abs(arm.gravity_torque(_configurations(arm)[0])).max(axis=0)
    needed = weight + arm.friction + _inertia(arm) * _scales_of(config).acceleration
    return np.asarray(np.minimum(needed, arm.effort))


def _inertia(arm: Arm) -> Floats:
    return np.asarray(np.diagonal(arm.mass_matrix(_configurations(arm)[0]), axis1=1, axis2=2).mean(axis=0))


def _configurations(arm: Arm) -> Floats:
    """Starts and goals (2, moves, joints)."""
    lower, upper = arm.inner_range(RANGE_FRACTION)
    return np.random.default_rng(0).uniform(lower, upper, (2, 1024, arm.joint_count))


def tip_speed(arm: Arm, speed: Floats) -> float:
    """Metres a second that the most useful joint gives the tip at these joint speeds."""
    return float((np.linalg.norm(arm.jacobian(_configurations(arm)[0]), axis=1).mean(axis=0) * speed).max())


def _scales_of(config: TaskConfig) -> Scales:
    assert config.scales is not None
    return config.scales


def rounded(value: float) -> float:
    """To three digits, as people read these in a run's config."""
    return float(f"{value:.3g}")


def with_scales(config: TaskConfig, arm: Arm, tabletop: Tabletop | None = None) -> TaskConfig:
    """With the control, the time limit and the scales."""
    starts, goals = _configurations(arm)
    # Never quite zero, so that an arm too weak to move still gets finite scales.
    spare_torque = np.maximum(arm.effort - abs(arm.gravity_torque(starts)), 0.05 * arm.effort)
    accelerations = spare_torque / np.diagonal(arm.mass_matrix(starts), axis1=1, axis2=2)
    accelerations = np.minimum(accelerations, _limits(config, arm).get("max_acceleration", np.inf))
    distances = abs(arm.difference(goals, starts))
    travel = float(np.percentile(_travel_seconds(distances, arm.speed, np.median(accelerations, axis=0)), 99))
    control = config.control or _usual_control(config, arm)
    # Files often give placeholder speeds. Under a delay, a fast arm is hard to bring to rest on the spot.
    delayed = config.randomize or (config.vary is not None and any(config.vary.delay or ()))
    crossing = 2.4 if control == "position" and delayed else 0.8
    speed = np.minimum(arm.speed, (arm.upper - arm.lower) / crossing)
    scales = _scales(arm, config.tolerance, speed, distances, np.percentile(accelerations, 10, axis=0))
    prediction = _prediction(arm, scales, config.period)
    # On raw torque, a policy learns the arm's limits itself.
    scales = scales.model_copy(
        update={"ramps": control != "torque", "prediction": prediction, "tabletop": tabletop}
    )
    seconds = round(math.ceil(max(3.0, 1.5 + travel) / config.period) * config.period, 6)
    return config.with_defaults({"control": control, "episode_seconds": seconds, "scales": scales})


def _usual_control(config: TaskConfig, arm: Arm) -> str:
    """Raw torque is quick to learn with few joints, if a step of it changes each speed by a fair part."""
    if config.is_limited or any(getattr(config.vary, name, None) for name in SERVO_ERRORS):
        return "position"
    speed_gained = config.period * arm.effort / _inertia(arm) / arm.speed
    if arm.joint_count <= 3 and ((speed_gained > 0.1) & (speed_gained < 1)).all():
        return "torque"
    # A light wrist is flung by the smallest error in the model. A servo needs no model.
    return "position" if config.randomize or config.vary else "computed-torque"


def _prediction(arm: Arm, scales: Scales, period: float) -> float:
    """Half a period, if a torque goes so stale within one that no action could make up for it."""
    q = _configurations(arm)[0]
    qd = np.random.default_rng(1).uniform(-1, 1, q.shape) * scales.speed
    error = arm.forward_dynamics(q + qd * period / 2, qd, arm.inverse_dynamics(q, qd, np.zeros_like(q)))
    return period / 2 if np.percentile(abs(error / scales.acceleration).max(axis=1), 90) > 0.63 else 0.0


def _scales(
    arm: Arm, tolerance: float, speed: Floats, distances: Floats, sure_acceleration: Floats
) -> Scales:
    speed = np.minimum(speed, np.sqrt(sure_acceleration * (arm.upper - arm.lower) / 2))
    acceleration = np.minimum(speed / 0.15, sure_acceleration)
    return Scales(
        length=arm.reach,
        fine_length=min(2 * tolerance, arm.reach / 8),
        speed=tuple(speed),
        acceleration=tuple(acceleration),
        margin=0.06,
        time=float(np.median(_travel_seconds(distances, speed, acceleration))),
        fine_time=float(np.clip(3 * tolerance / tip_speed(arm, speed), 0.003, 0.025)),
    )


def _travel_seconds(distances: Floats, speed: Floats, acceleration: Floats) -> Floats:
    """Each move's time (moves,): its slowest joint speeds up, cruises if it has room, and brakes."""
    peak = np.minimum(speed, np.sqrt(distances * acceleration))
    return np.asarray((distances / peak + peak / acceleration).max(axis=1))
