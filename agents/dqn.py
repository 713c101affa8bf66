"""Deep Q-learning (Mnih et al., 2015), with double, dueling and per-joint heads as options.

A network gives Q(s, a) for every action at once. With one head a joint, each head rates its own joint's
levels and Q is their mean, so each joint's best level can be picked alone: the outputs grow with the
sum of the levels and not with their product.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn

from reacharm.agents.agent import Setup, Transitions
from reacharm.agents.config import DQNConfig
from reacharm.agents.off_policy import OffPolicyAgent
from reacharm.agents.parts.choices import Choices
from reacharm.agents.parts.networks import MLP
from reacharm.agents.parts.optimizer import AdamW
from reacharm.agents.parts.replay_buffer import Batch
from reacharm.common.arrays import Array


class DQN(OffPolicyAgent):
    Config = DQNConfig
    config: DQNConfig

    def __init__(self, config: DQNConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.choices = Choices(setup.action_space, config, flat=config.head == "flat")
        self.replay_buffer.as_stored = self.choices.from_actions
        outputs = config.dueling + self.choices.heads * self.choices.options
        self.network = self.policy = self.new_network(self.observation_size, outputs, config.layer_norm)
        self.target = deepcopy(self.network)
        self.optimizer = AdamW(self.network, config.learning_rate, config)
        self.parts |= {"target": self.target, "adam": self.optimizer}

    def q_values(self, network: MLP, observation: Tensor) -> Tensor:
        """Each head's Q for each of its options, (batch, heads, options)."""
        output, shape = network(observation), (-1, self.choices.heads, self.choices.options)
        if not self.config.dueling:
            return output.view(shape)
        value, advantage = output[:, :1, None], output[:, 1:].view(shape)
        return value + advantage - advantage.mean(dim=2, keepdim=True)

    def q(self, network: MLP, observation: Tensor, choice: Tensor) -> Tensor:
        """Q(s, a), (batch,), for choices (batch, heads)."""
        if self.config.head == "flat" and not self.config.dueling:  # one output of hundreds counts
            return network(observation, only=choice[:, 0])
        return self.q_values(network, observation).gather(2, choice[..., None]).mean(dim=(1, 2))

    def update(self, batch: Batch[Tensor]) -> None:
        config, ahead = self.config, batch.next_observation
        # The target is r + γ·max Q'(s', a'), by a network that holds still while this one learns.
        with torch.no_grad():
            if config.double:
                value = self.q(self.target, ahead, self.q_values(self.network, ahead).argmax(dim=2))
            else:
                value = self.q_values(self.target, ahead).amax(dim=2).mean(dim=1)
        predicted = self.q(self.network, batch.observation, batch.action)
        self.optimizer.zero_grad()
        self.td_loss(predicted, self.td_target(batch, value)).backward()  # type: ignore[no-untyped-call]
        if config.max_gradient_norm:
            self.network.clip_grad_norm(config.max_gradient_norm)
        self.optimizer.step()
        if self.updates % config.target_interval == 0:
            self.target.soft_update(self.network, config.target_rate)

    def acting_layers(self) -> list[nn.Module]:
        return list(self.network.layers)

    def act(self, observations: Array) -> Array:
        return self.choices.to_actions(self._predict(observations).argmax(axis=2))

    def explore(self, observations: Array, steps: int) -> Array:
        progress = 0.0 if steps < self.config.warmup_steps else steps / self.setup.steps
        return self.choices.epsilon_greedy(self._predict(observations), progress, self.random)

    def remember(self, transitions: Transitions) -> None:
        self.replay_buffer.add(transitions._replace(action=self.choices.from_actions(transitions.action)))

    def value(self, observations: Array) -> Array:
        return self._predict(observations).max(axis=2).mean(axis=1)

    @torch.inference_mode()
    def _predict(self, observations: Array) -> Array:
        return self.q_values(self.network, self.inputs(observations)).cpu().numpy()
