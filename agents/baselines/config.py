"""The baselines' hyperparameters. It imports no torch.

An idea that our agents share has the same name and units here. The defaults are tuned for the reach task,
and the preset `stock` is the library's own.
"""

from fractions import Fraction
from math import ceil
from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from reacharm.agents.config import AgentConfig, DiscreteConfig, NetworkConfig, ReplayConfig
from reacharm.common.settings import Count

Values = dict[str, Any]

_STOCK: Values = {
    "discount": 0.99,
    "final_learning_rate": 1.0,
    "momentum": 0.9,
    "weight_decay": 0.0,
    "fused_adam": False,
    "run": {"envs": 1},
}
_STOCK_OFF_POLICY = _STOCK | {
    "batch_size": 256,
    "updates_per_step": 1.0,
    "warmup_steps": 100,
    "replay_size": 1_000_000,
    "n_steps": 1,
    "target_rate": 0.005,
}
# The library adds no noise unless asked, and without any a deterministic actor hardly explores.
_STOCK_DDPG = _STOCK_OFF_POLICY | {
    "hidden": (400, 300),
    "learning_rate": 1e-3,
    "actor_delay": 1,
    "noise_scale": 0.1,
    "noise_spread": 1.0,
}


class BaselineConfig(NetworkConfig):
    run_defaults: ClassVar[Values] = {"steps": 100_000}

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
    presets: ClassVar[dict[str, Values]] = {"stock": _STOCK_DDPG}
    run_defaults: ClassVar[Values] = {"steps": 47_000, "envs": 62}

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
    presets: ClassVar[dict[str, Values]] = {
        "stock": _STOCK_DDPG | {"actor_delay": 2, "smoothing_noise": 0.2, "smoothing_limit": 0.5}
    }
    run_defaults: ClassVar[Values] = {"steps": 41_000, "envs": 55}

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
    presets: ClassVar[dict[str, Values]] = {
        "stock": _STOCK_OFF_POLICY
        | {
            "hidden": (256, 256),
            "learning_rate": 3e-4,
            "critics": 2,
            "initial_temperature": 1.0,
            "target_entropy": -1.0,
        }
    }
    run_defaults: ClassVar[Values] = {"steps": 41_000, "envs": 57}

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
    presets: ClassVar[dict[str, Values]] = {
        "stock": _STOCK_OFF_POLICY
        | {
            "hidden": (64, 64),
            "learning_rate": 1e-4,
            "batch_size": 32,
            "updates_per_step": 0.25,
            "target_rate": 1.0,
            "target_interval": 2500,
            "max_gradient_norm": 10.0,
            "final_epsilon": 0.05,
            "exploration_fraction": 0.1,
        }
    }
    run_defaults: ClassVar[Values] = {"steps": 313_000, "envs": 62}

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
    presets: ClassVar[dict[str, Values]] = {
        "stock": _STOCK
        | {
            "hidden": (64, 64),
            "learning_rate": 3e-4,
            "batch_size": 64,
            "rollout_steps": 2048,
            "epochs": 10,
            "gae_lambda": 0.95,
            "clip_range": 0.2,
            "entropy_weight": 0.0,
            "initial_noise": 1.0,
            "activation": "tanh",
            "normalise_reward": False,
        }
    }
    run_defaults: ClassVar[Values] = {"steps": 260_000, "envs": 82}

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
