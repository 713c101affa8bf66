"""`evaluate --robustness`: success as the real arm differs from its file, in one way at a time."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from reacharm.common.errors import InputError
from reacharm.envs.arguments import arm_for
from reacharm.envs.randomization import Vary
from reacharm.envs.scaling import usual_variation
from reacharm.envs.servo_errors import SERVO_ERRORS
from reacharm.experiments.evaluation.results import wilson_interval
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.problems.runner import Runner
from reacharm.experiments.runs.plan import Plan

EPISODES = 128
"""For each level, unless the user says."""

TITLES = {
    "mass": "Link masses off by up to (%)",
    "payload": "Payload (kg)",
    "damping": "Damping (times the file's)",
    "friction": "Added friction, at most (N·m)",
    "strength": "Motor strength (%)",
    "noise": "Sensor noise (mrad)",
    "delay": "Delay (steps)",
    "resolution": "Servo resolution (mrad)",
    "dead_band": "Dead band (mrad)",
    "backlash": "Backlash (mrad)",
    "object_size": "Object's size (%)",
    "object_mass": "Object's mass (%)",
    "object_friction": "Object's friction (%)",
    "object_noise": "Noise on its position (mm)",
}
_OBJECT_PERCENTAGES = {
    "object_size": (70, 85, 100, 115, 130),
    "object_mass": (25, 50, 100, 200, 400),
    "object_friction": (25, 50, 100, 150, 200),
}


def with_variation(plan: Plan, vary: Vary | None) -> Plan:
    """The same policy and episodes on arms that vary in this way, and in no other."""
    definition = plan.definition
    task = definition.changed(vary=vary, randomize=False, history=bool(definition.config.history)).config
    return replace(plan, config=replace(plan.config, task=task))


def on_other_arm(plan: Plan, urdf: str) -> Plan:
    """The same controller, on the arm of another file. That is read with the run's `[arm]` settings."""
    definition, settings = plan.definition, plan.config.arm
    assert settings is not None
    own, other = definition.arm, arm_for(definition.task, definition.config, settings.for_file(urdf))
    if other.joint_names != own.joint_names:
        raise InputError(
            f"The policy drives {', '.join(own.joint_names)}, but {urdf} has {', '.join(other.joint_names)}."
        )
    return replace(plan, simulated_arm=other)


def sweep(plan: Plan, runner: Runner, episodes: int, tolerance: float) -> dict[str, Any]:
    """For each kind of perturbation, its levels in the units of its title, and the success at each."""

    def successes(vary: Vary | None) -> int:
        with closing(ArmProblem(with_variation(plan, vary), runner.hosts)) as problem:
            return int(problem.trajectories(runner.agent, episodes).success(tolerance).sum())

    exact, curves = successes(None), {}
    for name, levels in _levels(plan):
        counts = [exact if vary is None else successes(Vary.parse({name: vary})) for vary in levels.values()]
        curves[name] = {
            "title": TITLES[name],
            "levels": list(levels),
            "success_rate": [count / episodes for count in counts],
            "success_interval": [list(wilson_interval(count, episodes)) for count in counts],
        }
    return {"episodes": episodes, "curves": curves}


def describe(robustness: Mapping[str, Any]) -> str:
    lines = [f"Success with one thing changed at a time, {robustness['episodes']:,} episodes each"]
    for curve in robustness["curves"].values():
        lines.append(f"  {curve['title']:<30}" + "".join(f"{level:>8g}" for level in curve["levels"]))
        lines.append(f"  {'':<30}" + "".join(f"{rate:>8.0%}" for rate in curve["success_rate"]))
    return "\n".join(lines)


def _levels(plan: Plan) -> Iterator[tuple[str, dict[float, Any]]]:
    """Each level with its value for `vary`, or None for the exact arm. They outdo `randomize`."""
    arm, task = plan.arm, plan.config.task
    assert arm is not None and task is not None
    usual = usual_variation(task, arm)
    assert usual.payload is not None and usual.friction is not None
    payload, friction = usual.payload[1], np.array(usual.friction)[:, 1]
    yield "mass", {0: None} | {off: (1 - off / 100, 1 + off / 100) for off in (10, 20, 30, 50)}
    payloads = (float(f"{times * payload:.2g}") for times in (0.5, 1, 1.5, 2))
    yield "payload", {0: None} | {mass: mass for mass in payloads if mass}
    if arm.damping.any():
        yield "damping", {0: 0, 1: None, 2: 2, 4: 4, 8: 8}
    frictions = (times * friction for times in (0.5, 1, 2, 4))
    yield "friction", {0: None} | {float(f"{each.max():.2g}"): each[:, None].tolist() for each in frictions}
    yield "strength", {70: 0.7, 85: 0.85, 100: None, 115: 1.15, 130: 1.3}
    yield "noise", {0: None} | {level: level / 1000 for level in (0.5, 1, 2, 4)}
    yield "delay", {0: None, 1: 1, 2: 2, 3: 3}
    for name in SERVO_ERRORS if task.has_servos else ():
        sizes = (float(f"{1000 * times * getattr(usual, name)[1]:.2g}") for times in (1, 2, 4, 8))
        yield name, {0: None} | {size: size / 1000 for size in sizes}
    if usual.object_noise:
        for name, percentages in _OBJECT_PERCENTAGES.items():
            yield name, {level: None if level == 100 else level / 100 for level in percentages}
        noises = (float(f"{1000 * times * usual.object_noise[1]:.2g}") for times in (0.5, 1, 2, 4))
        yield "object_noise", {0: None} | {level: level / 1000 for level in noises}
