"""What DDPG, TD3 and DQN share: they store every step and learn from random batches of the past."""

import math
from abc import abstractmethod
from contextlib import nullcontext
from typing import NamedTuple, Protocol

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, flatdim
from torch import Tensor
from torch.nn import functional

from reacharm.agents import onednn
from reacharm.agents.agent import Agent, Setup, Transitions
from reacharm.agents.config import OffPolicyConfig
from reacharm.agents.networks import Adam, Network
from reacharm.agents.replay import Replay
from reacharm.common.arrays import Array
from reacharm.common.errors import InputError, RunError
from reacharm.common.state import State


class Batch(NamedTuple):
    """A `replay.Sample` as tensors."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    discount: Tensor


class Stateful(Protocol):
    def get_state(self) -> State: ...
    def set_state(self, state: State) -> None: ...


class OffPolicyAgent(Agent):
    config: OffPolicyConfig

    def __init__(self, config: OffPolicyConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        if not isinstance(setup.observation_space, Box | Discrete):
            raise InputError(
                f"{config.name} needs Box or Discrete observations, not {setup.observation_space}."
            )
        self.observation_size = flatdim(setup.observation_space)
        goals = setup.goals if config.hindsight else None
        self.replay = Replay(
            config.replay_size, setup.envs, config.discount, config.n_steps, config.hindsight, goals
        )
        self.updates = 0
        self.parts: dict[str, Stateful] = {"replay": self.replay}
        """What a checkpoint holds besides the policy."""

    @abstractmethod
    def update(self, batch: Batch, pace: float) -> None:
        """Learn from one batch, at `pace` times the learning rate."""

    def learn(self, steps: int) -> None:
        config = self.config
        due = math.floor((steps - config.warmup_steps) * config.updates_per_step) - self.updates
        if due <= 0:
            return
        pace = 1 - (1 - config.final_learning_rate) * steps / self.setup.steps
        # One draw serves all the updates that are due, at little more than the cost of one.
        sample = self.replay.sample(due * config.batch_size, self.random)
        observations, next_observations = (
            self.inputs(sample.observation),
            self.inputs(sample.next_observation),
        )
        actions, rewards, discounts = map(self.tensor, (sample.action, sample.reward, sample.discount))
        columns = observations, actions, rewards, next_observations, discounts
        is_wide = max(config.hidden, default=0) >= onednn.WORTHWHILE
        with onednn.products() if config.onednn and is_wide else nullcontext():
            for batch in zip(*(column.chunk(due) for column in columns), strict=True):
                self.updates += 1
                self.update(Batch(*batch), pace)

    def remember(self, transitions: Transitions) -> None:
        self.replay.add(transitions)

    def td_target(self, batch: Batch, next_value: Tensor) -> Tensor:
        """The Bellman equation: r + γ·V(s')."""
        target = torch.addcmul(batch.reward, batch.discount, next_value)
        return target if self.config.max_value is None else target.clamp_(max=self.config.max_value)

    def td_loss(self, predicted: Tensor, target: Tensor) -> Tensor:
        if self.config.loss == "squared":
            loss = functional.mse_loss(predicted, target)
        else:
            loss = functional.huber_loss(predicted, target, delta=self.config.huber_width)
        if self.updates % 16 == 1:  # now and then, as reading a number makes a GPU wait
            self.td_error = (predicted.detach() - target).abs().mean().item()
            if not math.isfinite(loss.item()):
                raise RunError(f"The TD loss diverged at update {self.updates:,}; try a lower learning_rate.")
        return loss

    def new_network(self, inputs: int, outputs: int) -> Network:
        sizes = [inputs, *self.config.hidden, outputs]
        return Network(sizes, self.random, self.setup.device, self.config.bfloat16)

    def new_optimiser(self, network: Network, max_gradient_norm: float | None = None) -> Adam:
        return Adam(network, self.config.momentum, self.config.weight_decay, max_gradient_norm)

    def tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, device=self.setup.device)

    def inputs(self, observations: Array) -> Tensor:
        """Observations as network inputs (batch, observation_size). Discrete ones become one-hot."""
        space = self.setup.observation_space
        if isinstance(space, Discrete):
            observations = observations[:, None] == space.start + np.arange(space.n)
        return self.tensor(observations.astype(np.float32, copy=False).reshape(len(observations), -1))

    def get_state(self) -> State:
        parts = {name: part.get_state() for name, part in self.parts.items()}
        return super().get_state() | parts | {"updates": self.updates, "td_error": self.td_error}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.updates, self.td_error = state["updates"], state["td_error"]
        for name, part in self.parts.items():
            part.set_state(state[name])
