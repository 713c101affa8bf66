"""A setting that an old run lacks keeps the behaviour it had then.

When you add a setting, give it a row here with the value that does what was done before it. Only a setting
for which that value is None needs no row, as a config leaves out what is None.
"""

import numpy as np

from reacharm.agents.config import AgentConfig
from reacharm.common.state import State
from reacharm.envs.config import TaskConfig
from reacharm.envs.planning.guide import AT_ONCE
from reacharm.envs.planning.routes import MAX_CORNERS, SECTIONS
from reacharm.envs.servo_errors import SERVO_ERRORS
from reacharm.experiments.runs.config import Tables

BEFORE_THEY_EXISTED: Tables = {
    "arm": {"ignore_pairs": ()},
    "task": {
        "frame": "base",
        "goal": "point",
        "name": "reach",
        "obstacles": (),
        "randomize": False,
        "rate": 50,
    },
    "agent": {
        "hindsight": 0.0,
        "huber_width": 1.0,
        "layer_norm": False,
        "momentum": 0.9,
        "moved_share": 0.0,
        "normalize_observations": False,
        "onednn": False,
        "policy_rate": 1.0,
        "smoothness_ramp": 1,
        "weight_decay": 0.0,
    },
    "run": {"episode_fraction": 1.0, "threads": 1},
}


def with_missing_settings(saved: Tables, agent: type[AgentConfig]) -> Tables:
    """A run's tables, completed. A row of `[agent]` holds only for the agents that have that setting."""
    rows = BEFORE_THEY_EXISTED | {"agent": agent.known(BEFORE_THEY_EXISTED["agent"])}
    tables = saved | {name: values | saved[name] for name, values in rows.items() if saved.get(name)}
    task = tables.get("task", {})
    if task.get("randomize") and task.get("control") in ("position", "tip"):
        # Or else `randomize` would fill in today's ranges.
        task["vary"] = dict.fromkeys(SERVO_ERRORS, (0.0, 0.0)) | task.get("vary", {})
    return tables


def upgrade_checkpoint(loop: State, task: TaskConfig | None) -> None:
    """Bring the training loop's part of an older checkpoint up to date, in place."""
    if task is None or "snapshots" in (columns := loop["agent"].get("replay", {}).get("columns", {})):
        return
    if "facts" in columns:
        columns["snapshots"] = columns.pop("facts")
    if task.name == "reach" and "route" not in loop["envs"]:
        _add_routes(loop["envs"], task)


def _add_routes(envs: State, task: TaskConfig) -> None:
    """In a checkpoint of format 1, a goal ended with its route's corners, which only obstacles brought."""
    q, first = envs["q"], 7 if task.goal == "pose" else 3
    (count, joints), corners = q.shape, q[:, None]
    if task.guidance == "ik":
        corners = envs["goal"][:, first : first + joints * (3 if task.obstacles else 1)].reshape(
            count, -1, joints
        )
    if task.guidance == "ik" and task.obstacles:
        envs["goal"] = envs["goal"][:, : first + joints]
    route = np.concatenate([q[:, None], corners], axis=1)
    envs["route"] = route[:, np.arange(MAX_CORNERS).clip(max=route.shape[1] - 1)]
    envs["top_speeds"], envs["ramps"] = np.ones((count, MAX_CORNERS, SECTIONS)), np.full((count, 2), AT_ONCE)
