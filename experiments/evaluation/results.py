"""The figures that an evaluation reports, as JSON values, as text and as CSV."""

import csv
import math
from collections.abc import Mapping
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from reacharm.common.arrays import Array
from reacharm.common.errors import printable
from reacharm.common.files import written_whole
from reacharm.envs.tasks import Task
from reacharm.envs.trajectories import Trajectories
from reacharm.experiments.runs.config import extras_of
from reacharm.robot.arm import Arm

OTHER_TOLERANCES = {"5cm": 0.05, "2cm": 0.02, "5mm": 0.005}
_TARGET_PARTS = ("x", "y", "z", "qx", "qy", "qz", "qw")


def wilson_interval(successes: float, trials: int) -> tuple[float, float]:
    """The 95% interval of a rate. Unlike mean ± 2σ, it is still right near 0% and 100%."""
    z = NormalDist().inv_cdf(0.975)
    middle = (successes + z**2 / 2) / (trials + z**2)
    half = z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    return float(middle - half) if successes else 0.0, float(middle + half) if successes < trials else 1.0


def summarise(played: Trajectories, task: Task, agent: str, tolerance: float) -> dict[str, Any]:
    arm, config = task.arm, task.config
    success, final_error = played.success(tolerance), played.distance[:, -1]
    settle = float(np.median(played.settle_seconds(tolerance)))
    jitter = played.jitter(arm.effort).mean(axis=0)
    peak_speed = abs(played.qd).max(axis=(0, 1))
    # With one start and one target, every episode is the same one.
    trials = 1 if config.home and config.target and not config.vary else len(played)
    return {
        "agent": agent,
        "arm": arm.description.name,
        "task": config.name,
        **config.model_dump(include={"control", "guidance"}),
        **config.model_dump(mode="json", include={"goal", "obstacles", "vary"}, exclude_defaults=True),
        "episodes": len(played),
        "tolerance_m": tolerance,
        "success_rate": float(success.mean()),
        "success_interval": list(wilson_interval(round(success.mean() * trials), trials)),
        **{f"success_rate_{name}": float(played.success(t).mean()) for name, t in OTHER_TOLERANCES.items()},
        "median_error_m": float(np.median(final_error)),
        "p95_error_m": float(np.percentile(final_error, 95)),
        **task.statistics(played),
        "median_settle_s": round(settle, 6) if math.isfinite(settle) else None,
        "effort": float(played.effort(arm.effort).mean()),
        "jitter": float(jitter.max()),
        "jitter_by_joint": dict(zip(arm.joint_names, jitter.tolist(), strict=True)),
        "peak_joint_speed": float(peak_speed.max()),
        "peak_speed_of_limit": float((peak_speed / arm.speed).max()),
        "contact_rate": float(played.contact.any(axis=1).mean()),
        "failures": _failure_causes(played, task, tolerance),
    }


def _failure_causes(played: Trajectories, task: Task, tolerance: float) -> dict[str, int]:
    causes, unexplained = {}, ~played.success(tolerance)
    for cause, shown in task.failures(played, tolerance).items():
        if count := int((shown & unexplained).sum()):
            causes[cause], unexplained = count, unexplained & ~shown
    return causes


def describe(result: Mapping[str, Any]) -> str:
    if "env" in result:
        return printable(
            f"{result['agent']} on {result['env']}, {result['episodes']:,} episodes\n"
            f"  Return  {result['mean_return']:.1f} ± {result['std_return']:.1f}"
            + (f"\n  Success {result['success_rate']:.1%}" if "success_rate" in result else "")
        )
    low, high = result["success_interval"]
    settle = result["median_settle_s"]
    others = (f"{result[f'success_rate_{name}']:.1%} at {name[0]} {name[1:]}" for name in OTHER_TOLERANCES)
    angle = f" and {result['angle_tolerance_deg']:g}°" if "angle_tolerance_deg" in result else ""
    lines = {
        "Success": f"{result['success_rate']:.1%} at {1000 * result['tolerance_m']:g} mm{angle} "
        f"(95% interval {low:.1%} to {high:.1%})",
        "": ", ".join(others),
        "Final error": f"{1000 * result['median_error_m']:.1f} mm median, "
        f"{1000 * result['p95_error_m']:.1f} mm at the 95th percentile",
        **_goal_lines(result),
        "Settling time": "most episodes never settle" if settle is None else f"{settle:.2f} s median",
        "Effort": f"{result['effort']:.1%} of the torque limits (RMS)",
        "Jitter": f"{result['jitter']:.2%} of the limit per step while holding (worst joint)",
        "Peak speed": "{peak_joint_speed:.2f} ({peak_speed_of_limit:.0%} of a limit)".format(**result),
        "Contacts": f"in {result['contact_rate']:.1%} of episodes",
    }
    if failures := result.get("failures"):
        lines["Failures"] = "; ".join(f"{count:,} {cause}" for cause, count in failures.items())
    if vary := result.get("vary"):
        lines["Randomised"] = _ranges(vary)
    if "urdf" in result:
        lines["Simulated"] = printable(f"{result['urdf']}, while the controller goes by the run's own arm")
    parts = ["{agent} on {arm}, control {control}, guidance {guidance}".format(**result), *extras_of(result)]
    title = ", ".join([*parts, f"{result['episodes']:,} episodes"])
    return "\n".join([printable(title), *(f"  {label:<14} {text}" for label, text in lines.items())])


def _goal_lines(result: Mapping[str, Any]) -> dict[str, str]:
    if "median_angle_deg" in result:
        return {"Final angle": f"{result['median_angle_deg']:.2f}° median"}
    if "rms_error_m" in result:
        pooled, median = 1000 * result["rms_error_m"], 1000 * result["median_rms_error_m"]
        return {
            "Tracking": f"{pooled:.1f} mm RMS after the first second, {median:.1f} mm in the median episode",
            "Target speed": f"up to {result['median_peak_target_speed']:.2f} m/s in the median episode",
        }
    return {}


def _ranges(vary: Mapping[str, Any]) -> str:
    """Such as "mass 0.8 to 1.2, delay 1". Where each joint has a range, the span of them all."""
    ends = {name: sorted({np.min(value), np.max(value)}) for name, value in vary.items()}
    return ", ".join(f"{name} {' to '.join(f'{end:g}' for end in ends[name])}" for name in ends)


def write_episodes(path: Path, played: Trajectories, arm: Arm, tolerance: float) -> None:
    """One row for each episode. An episode that never settles has no settling time."""
    settle = played.settle_seconds(tolerance).round(6)
    columns = {
        "episode": np.arange(len(played)),
        "success": played.success(tolerance).astype(int),
        "final_error_m": played.distance[:, -1],
        "settle_s": np.where(np.isfinite(settle), settle.astype(object), ""),
        "contact": played.contact.any(axis=1).astype(int),
        "effort": played.effort(arm.effort),
        "jitter": played.jitter(arm.effort).max(axis=1),
        **_split("target", _TARGET_PARTS, played.target[:, -1]),
    }
    if played.angle is not None:
        columns["final_angle_deg"] = np.degrees(played.angle[:, -1])
    if np.ptp(played.target, axis=1).any():
        columns["rms_error_m"] = played.tracking_error()
    write_csv(path, columns)


def write_trajectories(path: Path, played: Trajectories, arm: Arm) -> None:
    """One row for each sample of each episode."""
    episode, sample = np.indices(played.contact.shape)
    columns = {"episode": episode, "time_s": played.time.round(6)[sample], "distance_m": played.distance}
    if played.angle is not None:
        columns["angle_deg"] = np.degrees(played.angle)
    columns |= _split("target", _TARGET_PARTS, played.target) | _split("tip", "xyz", played.tip)
    for name in ("q", "qd", "torque"):
        columns |= _split(name, arm.joint_names, getattr(played, name))
    columns["contact"] = played.contact.astype(int)
    if played.action is not None and played.reward is not None:
        columns |= _split("action", range(played.action.shape[-1]), played.action) | {"reward": played.reward}
    if played.servo_target is not None:
        columns |= _split("servo_target", arm.joint_names, played.servo_target)
    for number, poses in enumerate(() if played.objects is None else np.moveaxis(played.objects, 2, 0)):
        columns |= _split(f"object{number}", _TARGET_PARTS, poses)
    write_csv(path, columns)


def write_csv(path: Path, columns: Mapping[str, Array]) -> None:
    with written_whole(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*(values.flat for values in columns.values()), strict=True))


def _split(prefix: str, names: Any, values: Array) -> dict[str, Array]:
    # The prefix also keeps a spreadsheet from taking a joint's name for a formula.
    return {f"{prefix}_{name}": values[..., index] for index, name in enumerate(names[: values.shape[-1]])}
