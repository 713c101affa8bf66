"""Settings under which one of our agents is the same algorithm as its stable-baselines3 counterpart."""

from typing import Any

from reacharm.agents.baselines.config import OffPolicyBaselineConfig, SB3DQNConfig
from reacharm.agents.config import AgentConfig
from reacharm.agents.registry import AGENTS
from reacharm.common.processor import favours_onednn

COUNTERPARTS = {"ddpg": "sb3-ddpg", "td3": "sb3-td3", "dqn": "sb3-dqn"}

_EXTRAS_OFF = {
    "max_value": None,
    "hindsight": 0.0,
    "bfloat16": False,
    "policy_rate": 1.0,
    "noise": "gaussian",
    "saturation_penalty": 0.0,
    "smoothness_penalty": 0.0,
    "critic_sees_next_state": False,
    "head": "flat",
    "double": False,
    "dueling": False,
}


def matched(theirs: OffPolicyBaselineConfig, envs: int) -> tuple[AgentConfig, OffPolicyBaselineConfig]:
    """Our settings and theirs: the baseline's values, with all that only we can do turned off."""
    name = next(ours for ours, counterpart in COUNTERPARTS.items() if counterpart == theirs.name)
    updates = theirs.updates_per_round(envs)
    values: dict[str, Any] = dict(theirs) | _EXTRAS_OFF
    values |= {
        "name": name,
        "actor_learning_rate": theirs.learning_rate,
        "updates_per_step": float(updates / envs),
        "loss": "squared",
        "onednn": favours_onednn(),  # the same arithmetic, so no extra
    }
    if isinstance(theirs, SB3DQNConfig):
        interval = max(round(theirs.rounds_per_target_move(envs) * updates), 1)
        values |= {"loss": "huber", "target_interval": interval}
    model = AGENTS[name][0]
    return model.parse({key: values[key] for key in model.model_fields if key in values}), theirs
