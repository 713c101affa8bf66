"""DDPG with a critic that also sees the next state: Q(s, a, s').

For an action that was never taken there is no s' to show. A one-step model, learned from the replay
buffer, supplies it, and the actor's gradient passes through that model.
"""

import torch
from torch import Tensor
from torch.nn import functional

from reacharm.agents.agent import Setup
from reacharm.agents.config import DDPGConfig
from reacharm.agents.ddpg import DDPG
from reacharm.agents.parts.networks import MLP
from reacharm.agents.parts.optimizer import AdamW
from reacharm.agents.parts.replay_buffer import Batch


class NextStateDDPG(DDPG):
    def __init__(self, config: DDPGConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.model = self.new_network(self.observation_size + self.action_size, self.observation_size)
        self.model_optimizer = AdamW(self.model, config.learning_rate, config)
        self.parts |= {"model": self.model, "model_adam": self.model_optimizer}

    def predict(self, observation: Tensor, action: Tensor) -> Tensor:
        # A step changes little, so the change is easier to learn than the state.
        return observation + self.model(torch.cat([observation, action], dim=1))

    def critic_input_size(self) -> int:
        return 2 * self.observation_size + self.action_size

    def q(self, critic: MLP, observation: Tensor, action: Tensor, outcome: Tensor | None = None) -> Tensor:
        if outcome is None:
            outcome = self.predict(observation, action)
        return critic(torch.cat([observation, action, outcome], dim=1)).squeeze(1)

    def update(self, batch: Batch[Tensor]) -> None:
        loss = functional.mse_loss(self.predict(batch.observation, batch.action), batch.next_observation)
        self.model_optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self.model_optimizer.step()
        super().update(batch)
