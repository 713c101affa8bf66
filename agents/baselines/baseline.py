"""What the baselines share: the library runs its own `learn()`, and we only watch and keep weights."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from gymnasium import Space
from gymnasium.spaces import Dict
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule

from reacharm.agents.agent import Agent, Setup, TrainingEnvs, Transitions
from reacharm.agents.baselines.config import BaselineConfig
from reacharm.agents.baselines.vec_env import VecEnvAdapter
from reacharm.common.arrays import Array
from reacharm.common.errors import InputError, RunError
from reacharm.common.state import State


class Baseline(Agent):
    config: BaselineConfig
    model: Any
    acting_network = "actor"
    """The part of the library's policy that `act` needs; empty for all of it."""
    loss_names: ClassVar[dict[str, str]] = {
        "train/critic_loss": "critic_loss",
        "train/actor_loss": "actor_loss",
    }
    """From the library's log to ours."""

    def __init__(self, config: BaselineConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        setup.simple_observations(config.name)
        self.env = VecEnvAdapter(setup, self.model_action_space(), self.to_env)
        # The library's own `seed` resets the global generators, which loading a policy should not do.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(setup.seed)
            self.model = self.build()
        self.model.set_logger(Logger(None, []))  # its default leaves a folder behind at every run

    @abstractmethod
    def build(self) -> BaseAlgorithm: ...

    def model_action_space(self) -> Space[Any]:
        return self.setup.bounded_actions(self.config.name, otherwise="sb3-dqn")

    def to_env(self, actions: Array) -> Array:
        return actions

    def arguments(self, adam_epsilon: float = 1e-8, **policy: Any) -> dict[str, Any]:
        """What every algorithm's constructor takes. `policy` adds to its `policy_kwargs`."""
        config = self.config
        rates = config.learning_rate, config.learning_rate * config.final_learning_rate
        adam = {"betas": (config.momentum, 0.999), "eps": adam_epsilon, "weight_decay": config.weight_decay}
        # With no decay, AdamW is Adam.
        policy |= {"net_arch": list(config.hidden), "optimizer_class": torch.optim.AdamW}
        return {
            "policy": "MultiInputPolicy" if isinstance(self.env.observation_space, Dict) else "MlpPolicy",
            "env": self.env,
            "gamma": config.discount,
            "learning_rate": LinearSchedule(*rates, end_fraction=1.0),
            "batch_size": config.batch_size,
            "device": self.setup.device,
            "policy_kwargs": policy | {"optimizer_kwargs": adam | {"fused": config.fused_adam or None}},
        }

    def run(self, envs: TrainingEnvs, go_on: Callable[[int], bool]) -> None:
        model, self.env.envs = self.model, envs
        model.set_random_seed(self.setup.seed)

        def on_step(*_: Any) -> bool:
            logged = model.logger.name_to_value
            self.losses |= {
                ours: float(logged[theirs]) for theirs, ours in self.loss_names.items() if theirs in logged
            }
            return go_on(model.num_timesteps)

        try:
            model.learn(self.setup.steps, on_step)
        except RuntimeError as error:
            if "before the end of the first episode" not in str(error):
                raise
            raise InputError(
                "Its hindsight needs a whole episode of every env first. Raise warmup_steps."
            ) from None
        except ValueError:
            # The library doesn't look for NaN, which shows only when a distribution or an env refuses it.
            if all(weights.isfinite().all() for weights in model.policy.parameters()):
                raise
            where = f"{self.config.name} diverged by step {model.num_timesteps:,}"
            raise RunError(f"{where}; try a lower learning_rate.") from None

    def act(self, observations: Array) -> Array:
        return self.to_env(self.model.predict(self.env.from_env(observations), deterministic=True)[0])

    def get_policy(self) -> State:
        weights = self.model.policy.get_submodule(self.acting_network).state_dict()
        return {name: tensor.cpu().numpy().copy() for name, tensor in weights.items()}

    def set_policy(self, policy: State) -> None:
        weights = {name: torch.tensor(array) for name, array in policy.items()}
        self.model.policy.get_submodule(self.acting_network).load_state_dict(weights)

    def explore(self, observations: Array, steps: int) -> Array:
        raise NotImplementedError("The library explores inside `run`.")

    def remember(self, transitions: Transitions) -> None:
        raise NotImplementedError("The library remembers inside `run`.")
