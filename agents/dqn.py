"""Deep Q-learning (Mnih et al., 2015), with double, dueling and per-joint heads as options.

A network gives Q(s, a) for every action at once. With one head a joint, each head rates its own joint's
levels and Q is their mean, so each joint's best level can be picked alone: the outputs grow with the
sum of the levels and not with their product.
"""

import numpy as np
import torch
from torch import Tensor

from reacharm.agents.agent import Setup, Transitions
from reacharm.agents.choices import Choices
from reacharm.agents.config import DQNConfig
from reacharm.agents.networks import Network
from reacharm.agents.off_policy import Batch, OffPolicyAgent
from reacharm.common.arrays import Array
from reacharm.common.state import State


class DQN(OffPolicyAgent):
    Config = DQNConfig
    config: DQNConfig

    def __init__(self, config: DQNConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.choices = Choices(setup.action_space, config, flat=config.head == "flat")
        outputs = self.choices.heads * self.choices.options + config.dueling
        self.network = self.new_network(self.observation_size, outputs)
        self.target = self.network.copy()
        self.optimiser = self.new_optimiser(self.network, config.max_gradient_norm)
        self.parts |= {"target": self.target, "adam": self.optimiser}

    def ratings(self, network: Network, observation: Tensor) -> Tensor:
        """Each head's Q for each of its options, (batch, heads, options)."""
        output, shape = network(observation), (-1, self.choices.heads, self.choices.options)
        if not self.config.dueling:
            return output.view(shape)
        value, advantage = output[:, :1, None], output[:, 1:].view(shape)
        return value + advantage - advantage.mean(dim=2, keepdim=True)

    def q(self, ratings: Tensor, choice: Tensor) -> Tensor:
        """Q(s, a), (batch,), for choices (batch, heads)."""
        return ratings.gather(2, choice[..., None]).mean(dim=(1, 2))

    def update(self, batch: Batch, pace: float) -> None:
        config = self.config
        # The target is r + γ·max Q'(s', a'), by a network that holds still while this one learns.
        with torch.no_grad():
            ahead = self.ratings(self.target, batch.next_observation)
            if config.double:
                value = self.q(ahead, self.ratings(self.network, batch.next_observation).argmax(dim=2))
            else:
                value = ahead.amax(dim=2).mean(dim=1)
            target = self.td_target(batch, value)
        if config.head == "flat" and not config.dueling:  # one output of hundreds is all that counts
            predicted = self.network.output_at(batch.observation, batch.action[:, 0])
        else:
            predicted = self.q(self.ratings(self.network, batch.observation), batch.action)
        self.optimiser.minimise(self.td_loss(predicted, target), pace * config.learning_rate)
        if self.updates % config.target_interval == 0:
            self.target.follow(self.network, config.target_rate)

    @torch.inference_mode()
    def best_choices(self, observations: Array) -> Array:
        ratings = self.ratings(self.network, self.inputs(observations)).cpu().numpy()
        return np.asarray(ratings.argmax(axis=2))  # ten times quicker than torch's

    def act(self, observations: Array) -> Array:
        return self.choices.to_actions(self.best_choices(observations))

    def explore(self, observations: Array, steps: int) -> Array:
        epsilon = 1.0 if steps < self.config.warmup_steps else self.choices.epsilon(steps / self.setup.steps)
        choices = self.choices.epsilon_greedy(self.best_choices(observations), epsilon, self.random)
        return self.choices.to_actions(choices)

    def remember(self, transitions: Transitions) -> None:
        self.replay.add(transitions._replace(action=self.choices.from_actions(transitions.action)))

    @torch.inference_mode()
    def value(self, observations: Array) -> Array:
        return self.ratings(self.network, self.inputs(observations)).amax(dim=2).mean(dim=1).cpu().numpy()

    def get_policy(self) -> State:
        return self.network.get_state()

    def set_policy(self, policy: State) -> None:
        self.network.set_state(policy)
