"""SBX, stable-baselines3 in JAX, as agents to hand to `compare` and `tune`. It needs: pip install sbx-rl

They have the same settings to choose as their stable-baselines3 namesakes, and so the same search spaces.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np

from reacharm.agents.agent import Setup
from reacharm.agents.baselines.algorithms import SB3DDPG, SB3PPO
from reacharm.agents.baselines.baseline import Baseline
from reacharm.agents.baselines.config import SB3DDPGConfig
from reacharm.common.errors import InputError
from reacharm.common.state import State


class _InJax(Baseline):
    """JAX is imported late, so that the workers start meanwhile, as they do for the others."""

    def __init__(self, config: Any, setup: Setup) -> None:
        import jax

        # Numba keeps what it has compiled on disk, so JAX may too.
        jax.config.update("jax_compilation_cache_dir", str(Path.home() / ".cache" / "reacharm" / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        super().__init__(config, setup)

    def acting_layers(self) -> Any:
        raise InputError("Cannot export a network in JAX. Use load_policy.")

    def get_policy(self) -> State:
        from flax import traverse_util

        weights = traverse_util.flatten_dict(self.model.policy.actor_state.params, sep=".")
        return {name: np.array(array) for name, array in weights.items()}

    def set_policy(self, policy: State) -> None:
        from flax import traverse_util

        weights = traverse_util.unflatten_dict(policy, sep=".")
        self.model.policy.actor_state = self.model.policy.actor_state.replace(params=weights)

    def network_arguments(self, optimiser: Any, **policy: Any) -> dict[str, Any]:
        adam = {"b1": self.config.momentum, "weight_decay": self.config.weight_decay}
        own = {"net_arch": list(self.config.hidden), "optimizer_class": optimiser, "optimizer_kwargs": adam}
        return {"policy_kwargs": own | policy, "seed": self.setup.seed}


class SBXDDPGConfig(SB3DDPGConfig):
    discount: float = 0.59
    hidden: tuple[int, ...] = (36, 36)
    learning_rate: float = 0.016
    weight_decay: float = 0.02
    updates_per_step: float = 0.045
    target_rate: float = 0.46


class SBXDDPG(_InJax, SB3DDPG):
    Config = SBXDDPGConfig

    def build(self) -> Any:
        import sbx

        config = self.config
        model = sbx.DDPG(
            **self.ddpg_arguments()
            | self.network_arguments(self._decaying_adam)
            | {"learning_rate": config.learning_rate, "qf_learning_rate": config.learning_rate}
        )
        model.policy_delay = config.actor_delay
        return model

    def _decaying_adam(self, learning_rate: float, **settings: float) -> Any:
        """SBX's DDPG reads its learning rate only once, so the optimiser holds the schedule."""
        import optax

        config = self.config
        updates = self.setup.steps * config.updates_per_step
        is_critic, self._has_actor = getattr(self, "_has_actor", False), True  # it builds the actor first
        steps = math.ceil(updates if is_critic else updates / config.actor_delay)
        rate = optax.linear_schedule(learning_rate, learning_rate * config.final_learning_rate, steps)
        return optax.adamw(rate, **settings)


class SBXPPO(_InJax, SB3PPO):
    def build(self) -> Any:
        import optax
        import sbx
        from flax import linen

        config = self.config
        activation = {"relu": linen.relu, "tanh": linen.tanh}[config.activation]
        network = self.network_arguments(
            optax.adamw,
            activation_fn=activation,
            log_std_init=math.log(config.initial_noise),
            ortho_init=True,
        )
        return sbx.PPO(**self.ppo_arguments() | network)
