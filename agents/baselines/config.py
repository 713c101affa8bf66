"""The baselines' hyperparameters. It imports no torch.

An idea that our agents share has the same name and units here. The defaults are tuned for reaching.
"""

from fractions import Fraction
from math import ceil
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from reacharm.agents.config import AgentConfig, DiscreteConfig, NetworkConfig, ReplayConfig
from reacharm.common.settings import Count


class BaselineConfig(NetworkConfig):
    learning_rate: PositiveFloat = 7e-3
    batch_size: int = Field(128, ge=2)
    fused_adam: bool = True
    """Use torch's quicker form of Adam."""


class OffPolicyBaselineConfig(BaselineConfig, ReplayConfig):
    def updates_per_round(self, envs: int) -> Fraction:
        """Updates for each step of all the envs, as near as a small `train_freq` can give them."""
        exact = self.updates_per_step * envs
        return Fraction(exact).limit_denominator(max(4, ceil(1 / exact)))


class SB3DDPGConfig(OffPolicyBaselineConfig):
    name: str = "sb3-ddpg"
    discount: float = Field(0.54, ge=0, le=1)
    hidden: tuple[PositiveInt, ...] = (49, 49, 49)
    learning_rate: PositiveFloat = 9.4e-3
    batch_size: int = Field(230, ge=2)
    weight_decay: NonNegativeFloat = 0.015
    updates_per_step: PositiveFloat = 0.074
    warmup_steps: Count = Field(360, ge=0)
    target_rate: float = Field(0.3, gt=0, le=1)
    actor_delay: PositiveInt = 2
    noise_scale: NonNegativeFloat = 0.15
    noise_spread: float = Field(1.0, ge=1)


class SB3TD3Config(SB3DDPGConfig):
    name: str = "sb3-td3"
    discount: float = Field(0.6, ge=0, le=1)
    hidden: tuple[PositiveInt, ...] = (62, 62, 62)
    batch_size: int = Field(274, ge=2)
    updates_per_step: PositiveFloat = 0.127
    target_rate: float = Field(0.16, gt=0, le=1)
    noise_scale: NonNegativeFloat = 0.115
    smoothing_noise: NonNegativeFloat = 0.007
    smoothing_limit: NonNegativeFloat = 0.05


class SB3SACConfig(OffPolicyBaselineConfig):
    name: str = "sb3-sac"
    discount: float = Field(0.63, ge=0, le=1)
    hidden: tuple[PositiveInt, ...] = (56, 56, 56)
    learning_rate: PositiveFloat = 0.0125
    batch_size: int = Field(239, ge=2)
    weight_decay: NonNegativeFloat = 0.046
    updates_per_step: PositiveFloat = 0.07
    warmup_steps: Count = Field(410, ge=0)
    target_rate: float = Field(0.126, gt=0, le=1)
    critics: int = Field(1, ge=1, le=10)
    """How many critics there are, of which the lowest is believed."""
    initial_temperature: PositiveFloat = 0.03
    """The weight on entropy at the start. SAC then adjusts it."""
    target_entropy: float = -2.4
    """The entropy that SAC aims for, for each dimension of the action."""


class SB3DQNConfig(OffPolicyBaselineConfig, DiscreteConfig):
    name: str = "sb3-dqn"
    discount: float = Field(0.64, ge=0, le=1)
    hidden: tuple[PositiveInt, ...] = (98, 98)
    learning_rate: PositiveFloat = 4.7e-3
    batch_size: int = Field(276, ge=2)
    updates_per_step: PositiveFloat = 0.074
    target_rate: float = Field(0.23, gt=0, le=1)
    final_epsilon: float = Field(0.017, ge=0, le=1)
    levels: int = Field(7, ge=2, le=1001)
    target_interval: PositiveInt = 2
    max_gradient_norm: PositiveFloat = 10.0

    def rounds_per_target_move(self, envs: int) -> int:
        """The library moves its target between steps of all the envs, and not between updates."""
        return max(round(self.target_interval / self.updates_per_round(envs)), 1)


class SB3PPOConfig(BaselineConfig):
    name: str = "sb3-ppo"
    discount: float = Field(0.85, ge=0, le=1)
    hidden: tuple[PositiveInt, ...] = (47, 47, 47)
    learning_rate: PositiveFloat = 0.0117
    batch_size: int = Field(723, ge=2)
    weight_decay: NonNegativeFloat = 0.07
    rollout_steps: Count = Field(874, ge=2, le=10**7)
    """Env steps between one round of updates and the next."""
    epochs: PositiveInt = 1
    """Passes over each rollout."""
    gae_lambda: float = Field(0.64, ge=0, le=1)
    """λ: 0 takes advantages from the critic alone, and 1 from the rewards alone."""
    clip_range: PositiveFloat = 0.4
    """How far an update may change an action's probability, as a fraction."""
    entropy_weight: NonNegativeFloat = 0.0
    """The reward for staying random."""
    initial_noise: PositiveFloat = 0.28
    """The actions' standard deviation at the start."""
    activation: Literal["relu", "tanh"] = "relu"
    """The function between layers."""
    normalise_reward: bool = True
    """Divide rewards by the running spread of the returns."""


class ClassicalConfig(AgentConfig):
    name: str = "classical"
    braking: float = Field(0.95, gt=0, le=1)
    """The part of the possible deceleration that a move counts on."""
    stiffness: float = Field(0.9, gt=0, le=1)
    """The part of a small error that each step removes."""
    speed_gain: float = Field(1.0, gt=0, le=1)
    """The part of a speed error that each step removes. Delay and noise call for less of both."""
    integral: NonNegativeFloat = 0.0
    """How many times a second an integral term takes over the remaining correction, for unknown loads."""
