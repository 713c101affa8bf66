"""Deep deterministic policy gradient (Lillicrap et al., 2016).

A critic Q(s, a) learns the return of an action, and an actor μ(s) learns the action that the critic
rates highest. Inside the agent, actions run from -1 to 1.
"""

import numpy as np
import torch
from gymnasium.spaces import Box, flatdim
from torch import Tensor
from torch.nn import functional

from reacharm.agents.agent import Setup, Transitions
from reacharm.agents.config import DDPGConfig
from reacharm.agents.networks import Adam, Network
from reacharm.agents.noise import Noise
from reacharm.agents.off_policy import Batch, OffPolicyAgent
from reacharm.common.arrays import Array
from reacharm.common.errors import InputError
from reacharm.common.state import State


class DDPG(OffPolicyAgent):
    Config = DDPGConfig
    config: DDPGConfig

    def __init__(self, config: DDPGConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        space = setup.action_space
        if not isinstance(space, Box) or not space.is_bounded():
            raise InputError(f"{config.name} needs a bounded Box of actions, not {space}; try dqn.")
        self._middle, self._half_range = (space.high + space.low) / 2, (space.high - space.low) / 2
        self.action_size = flatdim(space)
        self.noise = Noise(config, setup.envs, self.action_size)

        self.actor = self.new_network(self.observation_size, self.action_size)
        self.target_actor, self.actor_optimiser = self.actor.copy(), self.new_optimiser(self.actor)
        self.parts |= {"noise": self.noise, "target_actor": self.target_actor, "adam": self.actor_optimiser}
        # Each update knocks the actor about a little. Its running average holds still sooner.
        self.policy = self.actor
        if config.policy_rate < 1:
            self.policy, self.parts["actor"] = self.actor.copy(), self.actor
        self.critics: list[tuple[Network, Network, Adam]] = []
        self.critic, self.target_critic = self.add_critic()

    def add_critic(self) -> tuple[Network, Network]:
        """A new critic and its target, which `update` will fit and move."""
        critic = self.new_network(self.critic_input_size(), 1)
        target, optimiser = critic.copy(), self.new_optimiser(critic)
        name = f"critic{len(self.critics)}"
        self.parts |= {name: critic, f"{name}_target": target, f"{name}_adam": optimiser}
        self.critics.append((critic, target, optimiser))
        return critic, target

    def critic_input_size(self) -> int:
        return self.observation_size + self.action_size

    def q(
        self, critic: Network, observation: Tensor, action: Tensor, outcome: Tensor | None = None
    ) -> Tensor:
        """Q(s, a), (batch,). `outcome`, where a stored action led, is for NextStateDDPG."""
        return critic(torch.cat([observation, action], dim=1)).squeeze(1)

    def next_value(self, observation: Tensor) -> Tensor:
        """Q'(s', μ'(s')). The targets move slowly, so that the critic doesn't chase its own tail."""
        return self.q(self.target_critic, observation, self.target_actor(observation).tanh())

    def update(self, batch: Batch, pace: float) -> None:
        config = self.config
        # 1. Fit the critic to r + γ·Q'(s', μ'(s')).
        with torch.no_grad():
            target = self.td_target(batch, self.next_value(batch.next_observation))
        for critic, _, optimiser in self.critics:
            predicted = self.q(critic, batch.observation, batch.action, batch.next_observation)
            optimiser.minimise(self.td_loss(predicted, target), pace * config.learning_rate)
        if self.updates % config.actor_delay:
            return

        # 2. Raise Q through the actor.
        self.actor_optimiser.minimise(self.actor_loss(batch), pace * config.actor_learning_rate)
        if self.policy is not self.actor:
            self.policy.follow(self.actor, config.policy_rate)

        # 3 and 4. Move each target a little towards its network.
        self.target_actor.follow(self.actor, config.target_rate)
        for critic, target_critic, _ in self.critics:
            target_critic.follow(critic, config.target_rate)

    def actor_loss(self, batch: Batch) -> Tensor:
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
            loss = loss + weight * functional.mse_loss(action, next_action)
        return loss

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
        self.replay.add(transitions._replace(action=action.reshape(-1, self.action_size)))
        self.noise.restart(transitions.terminated | transitions.truncated)

    @torch.inference_mode()
    def value(self, observations: Array) -> Array:
        inputs = self.inputs(observations)
        return self.q(self.critic, inputs, self.policy(inputs).tanh()).cpu().numpy()

    def get_policy(self) -> State:
        return self.policy.get_state()

    def set_policy(self, policy: State) -> None:
        self.policy.set_state(policy)

    def _to_env(self, actions: Array) -> Array:
        scaled = self._middle + self._half_range * actions.reshape(-1, *self._middle.shape)
        return np.asarray(scaled, self._middle.dtype)
