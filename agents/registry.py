"""The agents by name. Looking up their settings imports no torch."""

from pkgutil import resolve_name

from reacharm.agents.agent import Agent
from reacharm.agents.config import AgentConfig, DDPGConfig, DQNConfig, QLearningConfig, TD3Config

AGENTS: dict[str, tuple[type[AgentConfig], str]] = {
    "ddpg": (DDPGConfig, "reacharm.agents.ddpg:DDPG"),
    "td3": (TD3Config, "reacharm.agents.td3:TD3"),
    "dqn": (DQNConfig, "reacharm.agents.dqn:DQN"),
    "q-learning": (QLearningConfig, "reacharm.agents.q_learning:QLearning"),
}


def agent_class(config: AgentConfig) -> type[Agent]:
    path = AGENTS[config.name][1]
    if isinstance(config, DDPGConfig) and config.critic_sees_next_state:
        path = "reacharm.agents.next_state_ddpg:NextStateDDPG"
    found: type[Agent] = resolve_name(path)
    return found
