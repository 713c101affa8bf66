"""Hyperparameters that make one of our agents the same algorithm as its stable-baselines3 counterpart."""

from reacharm.agents.baselines.config import OffPolicyBaselineConfig, SB3DQNConfig
from reacharm.agents.config import AgentConfig
from reacharm.agents.registry import AGENTS
from reacharm.common.machine import favours_onednn

COUNTERPARTS = {"ddpg": "sb3-ddpg", "td3": "sb3-td3", "dqn": "sb3-dqn"}

# Our other extras are off unless a recipe turns them on.
_EXTRAS_OFF = {"saturation_penalty": 0.0, "smoothness_penalty": 0.0, "double": False, "dueling": False}


def matched(theirs: OffPolicyBaselineConfig, envs: int) -> tuple[AgentConfig, OffPolicyBaselineConfig]:
    """Ours and theirs: the baseline's values, with all that only we can do turned off."""
    name = next(ours for ours, counterpart in COUNTERPARTS.items() if counterpart == theirs.name)
    updates = theirs.updates_per_round(envs)
    values = dict(theirs) | _EXTRAS_OFF | {"name": name, "actor_learning_rate": theirs.learning_rate}
    values["updates_per_step"] = float(updates / envs)
    values["onednn"] = favours_onednn()  # the same arithmetic, so no extra
    if isinstance(theirs, SB3DQNConfig):
        interval = max(round(theirs.rounds_per_target_move(envs) * updates), 1)
        values |= {"head": "flat", "loss": "huber", "target_interval": interval}
    model = AGENTS[name][0]
    return model.parse({key: values[key] for key in model.model_fields if key in values}), theirs
