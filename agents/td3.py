"""Twin delayed DDPG (Fujimoto et al., 2018): three guards against a critic that overrates actions.

Twin critics and target smoothing are here. The third, the delayed actor, is DDPG's `actor_delay`.
"""

import numpy as np
import torch
from torch import Tensor

from reacharm.agents.agent import Setup
from reacharm.agents.config import TD3Config
from reacharm.agents.ddpg import DDPG


class TD3(DDPG):
    Config = TD3Config
    config: TD3Config

    def __init__(self, config: TD3Config, setup: Setup) -> None:
        super().__init__(config, setup)
        self.twin, self.target_twin = self.add_critic()

    def next_value(self, observation: Tensor) -> Tensor:
        # Smoothing: a narrow spike in Q cannot be exploited if nearby actions are valued instead.
        noise = self.random.standard_normal((len(observation), self.action_size), np.float32)
        limit = self.config.smoothing_limit
        nudge = self.tensor(self.config.smoothing_noise * noise).clamp(-limit, limit)
        action = (self.target_actor(observation).tanh() + nudge).clamp(-1, 1)
        # Twins: two critics seldom overrate the same action, so believe the lower.
        return torch.minimum(
            self.q(self.target_critic, observation, action), self.q(self.target_twin, observation, action)
        )
