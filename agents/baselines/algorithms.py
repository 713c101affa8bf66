"""Our hyperparameters in the words of each of stable-baselines3's constructors."""

import math
import warnings
from typing import Any, ClassVar

import numpy as np
import stable_baselines3 as sb3
from gymnasium import Space
from gymnasium.spaces import Discrete, flatdim
from stable_baselines3.common.noise import NormalActionNoise, VectorizedActionNoise
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from reacharm.agents.agent import Setup
from reacharm.agents.baselines import config as configs
from reacharm.agents.baselines.baseline import Baseline
from reacharm.agents.parts.choices import Choices
from reacharm.agents.parts.goal_env import GoalSpace
from reacharm.common.arrays import Array
from reacharm.common.errors import InputError


class SB3DDPG(Baseline):
    Config = configs.SB3DDPGConfig
    config: configs.SB3DDPGConfig

    def build(self) -> sb3.TD3:
        model = sb3.DDPG(**self.ddpg_arguments())
        model.policy_delay = self.config.actor_delay  # the library's DDPG is its TD3, with this at 1
        return model

    def ddpg_arguments(self) -> dict[str, Any]:
        noise = {"action_noise": _NoiseByEnv(self.config, self.setup)}
        return self.arguments() | _replay_arguments(self.config, self.setup) | noise

    def acting_layers(self) -> list[nn.Module]:
        return list(self.model.actor.mu)


class SB3TD3(SB3DDPG):
    Config = configs.SB3TD3Config
    config: configs.SB3TD3Config

    def build(self) -> sb3.TD3:
        return sb3.TD3(
            **self.ddpg_arguments(),
            policy_delay=self.config.actor_delay,
            target_policy_noise=self.config.smoothing_noise,
            target_noise_clip=self.config.smoothing_limit,
        )


class SB3SAC(Baseline):
    Config = configs.SB3SACConfig
    config: configs.SB3SACConfig

    def build(self) -> sb3.SAC:
        return sb3.SAC(
            **self.arguments(n_critics=self.config.critics),
            **_replay_arguments(self.config, self.setup),
            ent_coef=f"auto_{self.config.initial_temperature}",
            target_entropy=self.config.target_entropy * flatdim(self.setup.action_space),
        )

    def acting_layers(self) -> list[nn.Module]:
        return [*self.model.actor.latent_pi, self.model.actor.mu, nn.Tanh()]


class SB3DQN(Baseline):
    """The library's DQN has one output for each combination of levels."""

    Config = configs.SB3DQNConfig
    config: configs.SB3DQNConfig
    acting_network = "q_net"
    loss_names: ClassVar[dict[str, str]] = {"train/loss": "critic_loss"}

    def __init__(self, config: configs.SB3DQNConfig, setup: Setup) -> None:
        self.choices = Choices(setup.action_space, config, flat=True)
        super().__init__(config, setup)

    def model_action_space(self) -> Space[Any]:
        return Discrete(self.choices.options)

    def to_env(self, actions: Array) -> Array:
        return self.choices.to_actions(actions[:, None])

    def build(self) -> sb3.DQN:
        config, envs = self.config, self.setup.envs
        return sb3.DQN(
            **self.arguments(),
            **_replay_arguments(config, self.setup),
            target_update_interval=config.rounds_per_target_move(envs) * envs,
            exploration_fraction=config.exploration_fraction,
            exploration_final_eps=config.final_epsilon,
            max_grad_norm=config.max_gradient_norm,
        )

    def acting_layers(self) -> list[nn.Module]:
        return list(self.model.q_net.q_net)


class SB3PPO(Baseline):
    Config = configs.SB3PPOConfig
    config: configs.SB3PPOConfig
    acting_network = ""
    loss_names: ClassVar[dict[str, str]] = {
        "train/value_loss": "critic_loss",
        "train/policy_gradient_loss": "actor_loss",
    }

    def model_action_space(self) -> Space[Any]:
        space = self.setup.action_space
        return Discrete(space.n) if isinstance(space, Discrete) else super().model_action_space()

    def to_env(self, actions: Array) -> Array:
        space = self.setup.action_space
        return actions + space.start if isinstance(space, Discrete) else actions

    def acting_layers(self) -> list[nn.Module]:
        return [*self.model.policy.mlp_extractor.policy_net, self.model.policy.action_net]

    def build(self) -> sb3.PPO:
        with warnings.catch_warnings():
            # Its advice on a short last batch names settings that we don't have.
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            return sb3.PPO(**self.ppo_arguments())

    def ppo_arguments(self) -> dict[str, Any]:
        config, envs = self.config, self.setup.envs
        arguments = self.arguments(
            adam_epsilon=1e-5,  # the library's choice for PPO
            activation_fn={"relu": nn.ReLU, "tanh": nn.Tanh}[config.activation],
            log_std_init=math.log(config.initial_noise),
        )
        if config.normalise_reward:
            arguments["env"] = VecNormalize(self.env, norm_obs=False, gamma=config.discount)
        return arguments | {
            "n_steps": max(config.rollout_steps // envs, 2),
            "n_epochs": config.epochs,
            "gae_lambda": config.gae_lambda,
            "clip_range": config.clip_range,
            "ent_coef": config.entropy_weight,
        }


def _replay_arguments(config: configs.OffPolicyBaselineConfig, setup: Setup) -> dict[str, Any]:
    if isinstance(setup.observation_space, GoalSpace) and (config.n_steps > 1 or config.hindsight == 1):
        raise InputError(f"On a goal env, {config.name} takes only n_steps = 1, and hindsight below 1.")
    updates, hindsight = config.updates_per_round(setup.envs), {}
    if config.hindsight:
        relabelled = {"n_sampled_goal": config.hindsight / (1 - config.hindsight)}  # for each real step
        hindsight = {"replay_buffer_class": sb3.HerReplayBuffer, "replay_buffer_kwargs": relabelled}
    return hindsight | {
        "buffer_size": min(config.replay_size, setup.steps + setup.envs),
        "learning_starts": config.warmup_steps,
        "train_freq": updates.denominator,
        "gradient_steps": updates.numerator,
        "n_steps": config.n_steps,
        "tau": config.target_rate,
    }


class _NoiseByEnv(VectorizedActionNoise):
    """Gaussian noise with a scale for each env, as ours has, and in one draw to save the library time."""

    def __init__(self, config: configs.SB3DDPGConfig, setup: Setup) -> None:
        scales = config.noise_scale * np.geomspace(1, 1 / config.noise_spread, setup.envs)
        deviations = np.multiply.outer(scales, np.ones(setup.action_space.shape or ()))
        super().__init__(NormalActionNoise(np.zeros_like(deviations), deviations), 1)

    def __call__(self) -> Array:
        return self.base_noise()

    def reset(self, indices: Any = None) -> None:
        """It has no memory."""
