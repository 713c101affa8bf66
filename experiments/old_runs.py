"""A setting that an old run lacks keeps the behaviour it had then.

When you add a setting, give it a row here with the value that does what was done before it. Only a setting
for which that value is None needs no row, as a config leaves out what is None.
"""

from reacharm.agents.config import AgentConfig
from reacharm.experiments.config import Tables

BEFORE_THEY_EXISTED: Tables = {
    "arm": {"ignore_pairs": ()},
    "task": {"goal": "point", "obstacles": (), "randomize": False},
    "agent": {
        "huber_width": 1.0,
        "momentum": 0.9,
        "onednn": False,
        "policy_rate": 1.0,
        "smoothness_ramp": 1,
        "weight_decay": 0.0,
    },
    "run": {"threads": 1},
}


def with_missing_settings(saved: Tables, agent: type[AgentConfig]) -> Tables:
    """A run's tables, completed. A row of `[agent]` holds only for the agents that have that setting."""
    rows = BEFORE_THEY_EXISTED | {"agent": agent.known(BEFORE_THEY_EXISTED["agent"])}
    return saved | {name: values | saved[name] for name, values in rows.items() if saved.get(name)}
