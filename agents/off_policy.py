"""What DDPG, TD3 and DQN share: they store every step and learn from random batches of the past."""

import math
from abc import abstractmethod
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete, flatdim
from torch import Tensor
from torch.nn import functional

from reacharm.agents.agent import Agent, Setup
from reacharm.agents.config import OffPolicyConfig
from reacharm.agents.parts import onednn
from reacharm.agents.parts.networks import MLP
from reacharm.agents.parts.normalizer import Normalizer
from reacharm.agents.parts.optimizer import AdamW
from reacharm.agents.parts.replay_buffer import Batch, ReplayBuffer
from reacharm.common.arrays import Array
from reacharm.common.errors import RunError
from reacharm.common.state import State


class OffPolicyAgent(Agent):
    config: OffPolicyConfig
    policy: MLP
    """The network that `act` uses."""

    def __init__(self, config: OffPolicyConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.observation_size = flatdim(setup.simple_observations(config.name))
        self.replay_buffer, self.updates = ReplayBuffer(config, setup.envs, setup.goals), 0
        self.normalizer = Normalizer(self.observation_size) if config.normalize_observations else None
        self.parts: dict[str, Any] = {"replay": self.replay_buffer}
        """What a checkpoint holds besides the policy. Each has `get_state` and `set_state`."""

    @abstractmethod
    def update(self, batch: Batch[Tensor]) -> None: ...

    def learn(self, steps: int) -> None:
        config = self.config
        due = math.floor((steps - config.warmup_steps) * config.updates_per_step) - self.updates
        if due <= 0:
            return
        self.decay_learning_rates(steps / self.setup.steps)
        # One draw serves all the updates that are due, at little more than the cost of one.
        sample = self.replay_buffer.sample(due * config.batch_size, self.random)
        if self.normalizer:  # by what is learned from, which has the relabelled goals
            self.normalizer.update(self._flat(sample.observation))
        before, after = self.inputs(sample.observation), self.inputs(sample.next_observation)
        action, reward, discount = map(self.tensor, (sample.action, sample.reward, sample.discount))
        chunks = (column.chunk(due) for column in (before, action, reward, after, discount))
        is_wide = max(config.hidden, default=0) >= onednn.WORTHWHILE
        with onednn.products() if config.onednn and is_wide else nullcontext():
            for batch in map(Batch, *chunks, strict=True):
                self.updates += 1
                self.update(batch)

    def decay_learning_rates(self, progress: float) -> None:
        """In a straight line, as `progress` goes from 0 to 1."""
        for part in self.parts.values():
            if isinstance(part, AdamW):
                part.lr = part.initial_lr * (1 - (1 - self.config.final_learning_rate) * progress)

    def td_target(self, batch: Batch[Tensor], next_value: Tensor) -> Tensor:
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
            self.losses["critic_loss"] = loss.item()
            if not math.isfinite(self.losses["critic_loss"]):
                raise RunError(f"The TD loss diverged at update {self.updates:,}; try a lower learning_rate.")
        return loss

    def new_network(self, inputs: int, outputs: int, layer_norm: bool = False) -> MLP:
        sizes = [inputs, *self.config.hidden, outputs]
        return MLP(sizes, self.random, layer_norm, self.config.bfloat16, self.setup.device)

    def tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, device=self.setup.device)

    def inputs(self, observations: Array) -> Tensor:
        """Observations as network inputs (batch, observation_size)."""
        flat = self._flat(observations)
        return self.tensor(self.normalizer(flat) if self.normalizer else flat)

    def _flat(self, observations: Array) -> Array:
        """Discrete observations become one-hot."""
        space = self.setup.observation_space
        if isinstance(space, Discrete):
            observations = observations[:, None] == space.start + np.arange(space.n)
        return observations.astype(np.float32, copy=False).reshape(len(observations), -1)

    def get_policy(self) -> State:
        return self.policy.get_state() | (
            {"normalizer": self.normalizer.get_state()} if self.normalizer else {}
        )

    def set_policy(self, policy: State) -> None:
        self.policy.set_state(policy)
        if self.normalizer:
            self.normalizer.set_state(policy["normalizer"])

    def start_from(self, policy: State, state: State) -> None:
        """Its critics come too, as untrained ones would soon undo the policy. Its experience does not."""
        self.set_policy(policy)
        for name, part in self.parts.items():
            if name in ("actor", "target_actor", "target"):
                part.set_state(policy)
            elif isinstance(part, MLP) and name in state:
                part.set_state(state[name])

    def get_state(self) -> State:
        parts = {name: part.get_state() for name, part in self.parts.items()}
        return super().get_state() | parts | {"updates": self.updates, "td_error": self.td_error}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.updates, self.td_error = state["updates"], state["td_error"]
        for name, part in self.parts.items():
            part.set_state(state[name])
