"""An agent's `act` in NumPy calls, which can be traced as its torch calls cannot."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from torch import nn

from reacharm.agents.agent import Agent
from reacharm.agents.baselines.config import BaselineConfig
from reacharm.agents.config import OffPolicyConfig
from reacharm.agents.ddpg import DDPG
from reacharm.agents.dqn import DQN
from reacharm.common.errors import InputError
from reacharm.experiments.exporting.tracing import Traced, look_up


def traced_action(agent: Agent, observation: Traced) -> Traced:
    """Actions (batch, joints) from -1 to 1. Refuses an agent that acts in any other way than these."""
    action = _action(agent, observation)
    if action is None:
        raise InputError(
            f"Cannot export {agent.config.name}: only the networks of ddpg, td3, dqn and the sb3 agents, "
            "and of subclasses that keep their act, can be. Use load_policy."
        )
    action = np.minimum(np.maximum(action, -1.0), 1.0).astype(float)
    # Not every row, as rounding may tip a choice between two levels that are rated alike.
    agrees = abs(action.sample - agent.act(observation.sample).clip(-1, 1)).max(axis=1) < 1e-3
    if agrees.mean() < 0.98:
        raise InputError(
            f"Cannot export {agent.config.name}: it does not act as its network alone would. Use load_policy."
        )
    assert isinstance(action, Traced)
    return action


def _action(agent: Agent, observation: Traced) -> Any:
    if isinstance(agent, DDPG) and type(agent).act is DDPG.act:
        return np.tanh(_our_network(agent, observation, agent.action_size))
    if isinstance(agent, DQN) and type(agent).act is DQN.act:
        heads, options, dueling = agent.choices.heads, agent.choices.options, int(agent.config.dueling)
        # A dueling network's first output is added to every rating, so it changes no choice.
        ratings = _our_network(agent, observation, dueling + heads * options)[:, dueling:]
        actions = agent.choices.to_actions(np.arange(options)[:, None].repeat(heads, axis=1))
        return look_up(actions, ratings.reshape(-1, heads, options).argmax(2))
    return _baseline_action(agent, observation) if isinstance(agent.config, BaselineConfig) else None


def _our_network(agent: Agent, values: Any, outputs: int) -> Any:
    """From the weights as a run stores them: each layer's matrix in turn, whose last row is the bias."""
    assert isinstance(agent.config, OffPolicyConfig)
    weights = agent.get_policy()["weights"]
    for index, (rows, columns) in enumerate(
        pairwise([values.sample.shape[1], *agent.config.hidden, outputs])
    ):
        block, weights = np.split(weights, [(rows + 1) * columns])
        block = block.reshape(rows + 1, columns)
        values = (np.maximum(values, 0.0) if index else values) @ block[:-1] + block[-1]
    return values


def _baseline_action(agent: Agent, observation: Traced) -> Any:
    # Here, as only these runs should wait for the library to load.
    import stable_baselines3 as sb3

    from reacharm.agents.baselines.baseline import Baseline

    if not isinstance(agent, Baseline) or type(agent).act is not Baseline.act:
        return None
    model = agent.model
    if isinstance(model, sb3.TD3):  # its DDPG is one too
        return _through(model.actor.mu, observation)
    if isinstance(model, sb3.SAC):
        return np.tanh(_through([*model.actor.latent_pi, model.actor.mu], observation))
    if isinstance(model, sb3.PPO):
        return _through([*model.policy.mlp_extractor.policy_net, model.policy.action_net], observation)
    if isinstance(model, sb3.DQN):
        ratings = _through(model.q_net.q_net, observation)
        return look_up(agent.to_env(np.arange(ratings.sample.shape[1])), ratings.argmax(1)[:, None])
    return None


def _through(layers: Iterable[nn.Module], values: Any) -> Any:
    for layer in layers:
        if isinstance(layer, nn.Linear):
            values = values @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()
        elif isinstance(layer, nn.ReLU):
            values = np.maximum(values, 0.0)
        elif isinstance(layer, nn.Tanh):
            values = np.tanh(values)
        else:
            raise InputError(f"Cannot export a network with a {type(layer).__name__} layer. Use load_policy.")
    return values
