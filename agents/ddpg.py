"""Deep deterministic policy gradient (Lillicrap et al., 2016).

A critic Q(s, a) learns the return of an action, and an actor μ(s) learns the action that the critic
rates highest. Inside the agent, actions run from -1 to 1.
"""

from copy import deepcopy

import numpy as np
import torch
from gymnasium.spaces import flatdim
from torch import Tensor, nn

from reacharm.agents.agent import Setup, Transitions
from reacharm.agents.config import DDPGConfig
from reacharm.agents.off_policy import OffPolicyAgent
from reacharm.agents.parts.networks import MLP
from reacharm.agents.parts.noise import Noise
from reacharm.agents.parts.optimizer import AdamW
from reacharm.agents.parts.replay_buffer import Batch
from reacharm.common.arrays import Array


class DDPG(OffPolicyAgent):
    Config = DDPGConfig
    config: DDPGConfig

    def __init__(self, config: DDPGConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        space = setup.bounded_actions(config.name, otherwise="dqn")
        self._middle, self._half_range = (space.high + space.low) / 2, (space.high - space.low) / 2
        self.action_size = flatdim(space)
        self.noise = Noise(config, setup.envs, self.action_size)

        self.actor = self.new_network(self.observation_size, self.action_size)
        self.target_actor = deepcopy(self.actor)
        self.actor_optimizer = AdamW(self.actor, config.actor_learning_rate, config)
        self.parts |= {"noise": self.noise, "target_actor": self.target_actor, "adam": self.actor_optimizer}
        # Each update knocks the actor about a little. Its running average holds still sooner.
        self.policy = self.actor
        if config.policy_rate < 1:
            self.policy, self.parts["actor"] = deepcopy(self.actor), self.actor
        self.critics: list[tuple[MLP, MLP, AdamW]] = []
        self.critic, self.target_critic = self.add_critic()

    def add_critic(self) -> tuple[MLP, MLP]:
        """A new critic and its target, which `update` will fit and move."""
        critic = self.new_network(self.critic_input_size(), 1, self.config.layer_norm)
        target, optimizer = deepcopy(critic), AdamW(critic, self.config.learning_rate, self.config)
        name = f"critic{len(self.critics)}"
        self.parts |= {name: critic, f"{name}_target": target, f"{name}_adam": optimizer}
        self.critics.append((critic, target, optimizer))
        return critic, target

    def critic_input_size(self) -> int:
        return self.observation_size + self.action_size

    def q(self, critic: MLP, observation: Tensor, action: Tensor, outcome: Tensor | None = None) -> Tensor:
        """Q(s, a), (batch,). `outcome`, where a stored action led, is for NextStateDDPG."""
        return critic(torch.cat([observation, action], dim=1)).squeeze(1)

    def next_value(self, observation: Tensor) -> Tensor:
        """Q'(s', μ'(s')). The targets move slowly, so that the critic doesn't chase its own tail."""
        return self.q(self.target_critic, observation, self.target_actor(observation).tanh())

    def update(self, batch: Batch[Tensor]) -> None:
        config = self.config
        # 1. Fit the critic to r + γ·Q'(s', μ'(s')).
        with torch.no_grad():
            target = self.td_target(batch, self.next_value(batch.next_observation))
        losses = []
        for critic, _, optimizer in self.critics:
            predicted = self.q(critic, batch.observation, batch.action, batch.next_observation)
            losses.append(self.td_loss(predicted, target))
            optimizer.zero_grad()
        torch.autograd.backward(losses)  # each loss.backward(), in one pass
        for _, _, optimizer in self.critics:
            optimizer.step()
        if self.updates % config.actor_delay:
            return

        # 2. Raise Q through the actor. The critic's own gradient is not needed.
        loss = self.actor_loss(batch)
        if self.updates // config.actor_delay % 8 == 1:  # now and then, for the log
            self.losses["actor_loss"] = loss.item()
        self.actor_optimizer.zero_grad()
        loss.backward(inputs=self.actor_optimizer.parameters)  # type: ignore[no-untyped-call]
        self.actor_optimizer.step()
        if self.policy is not self.actor:
            self.policy.soft_update(self.actor, config.policy_rate)

        # 3 and 4. Move each target a little towards its network.
        self.target_actor.soft_update(self.actor, config.target_rate)
        for critic, target_critic, _ in self.critics:
            target_critic.soft_update(critic, config.target_rate)

    def actor_loss(self, batch: Batch[Tensor]) -> Tensor:
        """−Q(s, μ(s)), plus two optional penalties."""
        config = self.config
        output = self.actor(batch.observation)
        action = output.tanh()
        loss = -self.q(self.critic, batch.observation, action).mean()
        if config.saturation_penalty:
            loss = loss + config.saturation_penalty * output.square().mean()
        if config.smoothness_penalty:
            weight = config.smoothness_penalty * min(self.updates / config.smoothness_ramp, 1)
            next_action = self.actor(batch.next_observation).tanh()
            loss = loss + weight * nn.functional.mse_loss(action, next_action)
        return loss

    def acting_layers(self) -> list[nn.Module]:
        return [*self.policy.layers, nn.Tanh()]

    @torch.inference_mode()
    def act(self, observations: Array) -> Array:
        return self._to_env(self.policy(self.inputs(observations)).tanh_().cpu().numpy())

    @torch.inference_mode()
    def explore(self, observations: Array, steps: int) -> Array:
        if steps < self.config.warmup_steps:
            return self._to_env(self.random.uniform(-1, 1, (len(observations), self.action_size)))
        best = self.actor(self.inputs(observations)).tanh_().cpu().numpy()
        return self._to_env(np.clip(best + self.noise.draw(self.random), -1, 1))

    def remember(self, transitions: Transitions) -> None:
        action = (transitions.action - self._middle) / np.where(self._half_range, self._half_range, 1)
        self.replay_buffer.add(transitions._replace(action=action.reshape(-1, self.action_size)))
        self.noise.restart(transitions.terminated | transitions.truncated)

    @torch.inference_mode()
    def value(self, observations: Array) -> Array:
        inputs = self.inputs(observations)
        return self.q(self.critic, inputs, self.policy(inputs).tanh()).cpu().numpy()

    def _to_env(self, actions: Array) -> Array:
        scaled = self._middle + self._half_range * actions.reshape(-1, *self._middle.shape)
        return np.asarray(scaled, self._middle.dtype)
