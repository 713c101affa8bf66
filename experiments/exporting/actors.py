"""An agent's `act` in NumPy calls, which can be traced as its torch calls cannot."""

from typing import Any

import numpy as np
from torch import nn

from reacharm.agents.agent import Agent
from reacharm.agents.parts.networks import Linear
from reacharm.common.errors import InputError
from reacharm.experiments.exporting.tracing import Traced, look_up


def traced_action(agent: Agent, observation: Traced) -> Traced:
    """Actions (batch, joints) from -1 to 1, by the agent's `acting_layers` and any `choices` that it has."""
    action: Any = observation
    for layer in _acting_layers(agent):
        action = _apply(layer, action)
    if choices := getattr(agent, "choices", None):
        heads, options = choices.heads, choices.options
        # A dueling network's first output is added to every Q-value, so it changes no choice.
        best = action[:, -heads * options :].reshape(-1, heads, options).argmax(2)
        action = look_up(choices.to_actions(np.arange(options)[:, None].repeat(heads, axis=1)), best)
    action = action.astype(float)
    # Not every row, as rounding may tip a choice between two levels that are rated alike.
    agrees = abs(action.sample.clip(-1, 1) - agent.act(observation.sample).clip(-1, 1)).max(axis=1) < 1e-3
    if agrees.mean() < 0.98:
        raise InputError(
            f"Cannot export {agent.config.name}: it does not act as its network alone would. Use load_policy."
        )
    assert isinstance(action, Traced)
    return action


def _acting_layers(agent: Any) -> Any:
    """They count only if no subclass has replaced `act` since."""
    for kind in type(agent).__mro__:
        if "acting_layers" in vars(kind):
            return agent.acting_layers()
        if "act" in vars(kind):
            break
    raise InputError(
        f"Cannot export {agent.config.name}: only the networks of ddpg, td3, dqn and the sb3 agents, "
        "and of subclasses that keep their act, can be. Use load_policy."
    )


def _apply(layer: nn.Module, values: Any) -> Any:
    weights = {name: parameter.detach().numpy() for name, parameter in layer.named_parameters()}
    match layer:
        case Linear():
            return values @ weights["matrix"] + weights["bias"]
        case nn.Linear():
            return values @ weights["weight"].T + weights["bias"]
        case nn.LayerNorm():
            centred = values - values.sum(1, keepdims=True) / values.sample.shape[1]
            variance = (centred * centred).sum(1, keepdims=True) / values.sample.shape[1]
            return centred / np.sqrt(variance + layer.eps) * weights["weight"] + weights["bias"]
        case nn.ReLU():
            return np.maximum(values, 0.0)
        case nn.Tanh():
            return np.tanh(values)
    raise InputError(f"Cannot export a network with a {type(layer).__name__} layer. Use load_policy.")
