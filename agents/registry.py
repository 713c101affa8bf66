"""The agents by name. Looking up their hyperparameters imports no torch."""

from pkgutil import resolve_name

from reacharm.agents.agent import Agent
from reacharm.agents.baselines import config as baselines
from reacharm.agents.config import (
    AgentConfig,
    DDPGConfig,
    DQNConfig,
    OffPolicyConfig,
    QLearningConfig,
    TD3Config,
)

AGENTS: dict[str, tuple[type[AgentConfig], str]] = {
    "ddpg": (DDPGConfig, "reacharm.agents.ddpg:DDPG"),
    "td3": (TD3Config, "reacharm.agents.td3:TD3"),
    "dqn": (DQNConfig, "reacharm.agents.dqn:DQN"),
    "q-learning": (QLearningConfig, "reacharm.agents.q_learning:QLearning"),
    "sb3-ddpg": (baselines.SB3DDPGConfig, "reacharm.agents.baselines.algorithms:SB3DDPG"),
    "sb3-td3": (baselines.SB3TD3Config, "reacharm.agents.baselines.algorithms:SB3TD3"),
    "sb3-sac": (baselines.SB3SACConfig, "reacharm.agents.baselines.algorithms:SB3SAC"),
    "sb3-ppo": (baselines.SB3PPOConfig, "reacharm.agents.baselines.algorithms:SB3PPO"),
    "sb3-dqn": (baselines.SB3DQNConfig, "reacharm.agents.baselines.algorithms:SB3DQN"),
    # It needs the arm, so it lives in experiments, which builds it.
    "classical": (baselines.ClassicalConfig, "reacharm.experiments.classical:Classical"),
}
FAMILIES: dict[str, type[AgentConfig]] = {"off-policy": OffPolicyConfig, "baseline": baselines.BaselineConfig}
FAMILIES |= {name: model for name, (model, _) in AGENTS.items()}
"""What a recipe may address. A family has every agent whose hyperparameters are of that class."""


def built_on(model: type[AgentConfig]) -> str | None:
    """The name of the agent with these hyperparameters, or of the nearest that a user's own extends."""
    names = {ours: name for name, (ours, _) in AGENTS.items()}
    return next((names[parent] for parent in model.__mro__ if parent in names), None)


def agent_class(config: AgentConfig) -> type[Agent]:
    path = AGENTS[config.name][1]
    if isinstance(config, DDPGConfig) and config.critic_sees_next_state:
        path = "reacharm.agents.next_state_ddpg:NextStateDDPG"
    found: type[Agent] = resolve_name(path)
    return found
