"""Settings that follow from the arm and the task, and named recipes."""

from reacharm.agents.config import AgentConfig, DDPGConfig
from reacharm.common.errors import InputError
from reacharm.envs.config import TaskConfig
from reacharm.envs.rewards import REWARDS
from reacharm.experiments.config import Tables
from reacharm.robot.arm import Arm

TRAINING_TASK = {"terminate_on_success": False}
"""An episode that goes on after arrival teaches holding."""


PLAIN_TASK = {"control": "torque", "guidance": "none", "reward": "distance", "terminate_on_success": True}


def for_arm(arm: Arm, task: TaskConfig, agent: type[AgentConfig]) -> Tables:
    tables: Tables = {"agent": {}, "run": {}}
    if task.reward in REWARDS:
        tables["agent"]["max_value"] = 0.0
    if issubclass(agent, DDPGConfig):
        tables["run"]["max_jitter"] = 0.0075
    return tables


def for_gymnasium(agent: type[AgentConfig]) -> Tables:
    """Cautious settings for an env of which we know nothing."""
    return {
        "agent": {},
        "run": {
            "envs": 1,
            "steps": 50_000,
            "validate_every": 2000,
            "validation_episodes": 20,
            "evaluation_episodes": 100,
        },
    }


def preset(name: str | None, agent: type[AgentConfig], on_arm: bool) -> Tables:
    if name is None:
        return {}
    if name not in agent.presets:
        theirs = f"its presets are {', '.join(agent.presets)}" if agent.presets else "it has none"
        raise InputError(f"This agent has no preset {name!r}; {theirs}.")
    settings = dict(agent.presets[name])
    tables = {"run": settings.pop("run", {}), "agent": settings}
    return tables | {"task": PLAIN_TASK} if on_arm and name == "classic" else tables
