"""Says so when a run's policy is of no use, and why that probably is."""

from collections.abc import Mapping, Sequence
from typing import Any

from reacharm.experiments.recipes import choosing
from reacharm.experiments.runs.config import RunConfig
from reacharm.experiments.runs.plan import Plan

USABLE_SUCCESS = 0.5
"""A policy that succeeds less often than this has not learned its task."""


def diagnose(plan: Plan, result: Mapping[str, Any], rows: Sequence[Mapping[str, float]]) -> str | None:
    """`rows` are those of metrics.csv. None for a usable policy, and for someone else's env."""
    if plan.arm is None or (success := result["success_rate"]) >= USABLE_SUCCESS:
        return None
    cause = _likely_cause(plan, result, rows)
    return f"this policy fails at its task: it succeeds in {success:.1%} of episodes. Likely cause: {cause}."


def _likely_cause(plan: Plan, result: Mapping[str, Any], rows: Sequence[Mapping[str, float]]) -> str:
    agent, task, steps = plan.config.agent, plan.config.task, int(rows[-1]["steps"])
    assert task is not None and plan.arm is not None
    recipes = choosing.for_arm(plan.definition.controller(), type(agent))
    usual = recipes.tables["run"].get("steps", RunConfig().steps)
    errors = [row["median_error_m"] for row in rows]
    halfway = errors[len(errors) // 2]
    tuned = sorted(agent.known(dict.fromkeys(plan.changed)).keys() - {"name"})
    at_table, failures = task.object is not None, result.get("failures") or {"": 0}
    commonest = max(failures, key=lambda cause: failures[cause])
    # The first that holds.
    causes = {
        f"it ended after {steps:,} steps, before learning starts at warmup_steps": (
            0 < steps <= getattr(agent, "warmup_steps", 0)
        ),
        f"it had only {steps:,} steps, where this task usually gets {usual:,}": 0 < steps < usual / 2,
        "it was still improving when it ended, so give it more steps": errors[-1] < 0.7 * halfway,
        "it comes within 5 cm but not within the tolerance, so give it more steps or a wider tolerance": (
            not at_table and result["success_rate_5cm"] >= USABLE_SUCCESS
        ),
        f"your own {', '.join(tuned)}; try the defaults": tuned,
        f"the reward {task.reward}; try dense": task.reward != "dense",
        f"control {task.control} is far harder at a table; try control tip": at_table
        and task.control != "tip",
        "raw torques are hard to learn on this many joints; try control computed-torque": (
            task.control == "torque" and plan.arm.joint_count > 3
        ),
        "the task is much harder with no guidance; try guidance ik": (
            task.guidance == "none" and "guidance" in plan.definition.task.options
        ),
        "the domain randomisation is too wide; try narrower ranges": task.vary,
        f"the arm touches something in {result['contact_rate']:.0%} of episodes; see reacharm inspect": (
            result["contact_rate"] >= USABLE_SUCCESS
        ),
    }
    otherwise = "the arm is too weak or slow for the time limit; see reacharm inspect"
    if at_table:
        otherwise = (
            f"most often it {commonest}; if --agent classical fails too, the arm or object is at fault"
        )
    return next(filter(causes.get, causes), otherwise)
