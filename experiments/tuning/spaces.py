"""What `tune` searches. Ours and their counterparts have as many settings, and share the same ranges."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from reacharm.agents import config as ours
from reacharm.agents.baselines import config as theirs
from reacharm.common.errors import InputError
from reacharm.experiments.runs.config import Config


class Range(NamedTuple):
    """Of whole numbers if its ends are."""

    low: float
    high: float
    log: bool = True


Space = dict[str, Range]

_EVERYONE = {
    "steps": Range(20_000, 600_000),
    "envs": Range(8, 128),
    "discount": Range(0.4, 0.98, log=False),
}
_NETWORK = _EVERYONE | {
    "width": Range(32, 256),
    "depth": Range(1, 4, log=False),
    "learning_rate": Range(3e-4, 3e-2),
    "momentum": Range(0.5, 0.95, log=False),
    "batch_size": Range(64, 1024),
}
_REPLAY = _NETWORK | {
    "updates_per_step": Range(1 / 128, 1 / 2),
    "warmup_steps": Range(200, 10_000),
    "replay_size": Range(2000, 1_000_000),
    "n_steps": Range(1, 5),
    "target_rate": Range(0.01, 1.0),
}
_NOISE = {"noise_scale": Range(0.03, 0.6), "noise_spread": Range(1.0, 50.0), "actor_delay": Range(1, 4)}
_SMOOTHING = {"smoothing_noise": Range(0.003, 0.3)}
_CHOICES = {
    "level_power": Range(1.0, 4.0),
    "final_epsilon": Range(0.003, 0.3),
    "exploration_fraction": Range(0.02, 0.8),
}
# One more for each side: ours has a learning rate for the actor alone, and theirs gains more from decay.
_OUR_ACTOR = {"actor_learning_rate": Range(3e-4, 3e-2)}
_THEIR_ACTOR = {"weight_decay": Range(0.0, 0.2, log=False)}

SPACES: dict[type[ours.AgentConfig], Space] = {
    ours.DDPGConfig: _REPLAY | _NOISE | _OUR_ACTOR,
    theirs.SB3DDPGConfig: _REPLAY | _NOISE | _THEIR_ACTOR,
    ours.TD3Config: _REPLAY | _NOISE | _SMOOTHING | _OUR_ACTOR,
    theirs.SB3TD3Config: _REPLAY | _NOISE | _SMOOTHING | _THEIR_ACTOR,
    # A flat head grows with the product of the levels, and so can have fewer.
    ours.DQNConfig: _REPLAY | _CHOICES | {"levels": Range(3, 41)},
    theirs.SB3DQNConfig: _REPLAY | _CHOICES | {"levels": Range(3, 15)},
    theirs.SB3SACConfig: _REPLAY
    | _THEIR_ACTOR
    | {
        "critics": Range(1, 2),
        "initial_temperature": Range(3e-4, 0.3),
        "target_entropy": Range(-5.0, -0.5, log=False),
    },
    theirs.SB3PPOConfig: _NETWORK
    | _THEIR_ACTOR
    | {
        "steps": Range(100_000, 3_000_000),
        "rollout_steps": Range(512, 16_384),
        "epochs": Range(1, 20),
        "gae_lambda": Range(0.2, 0.98, log=False),
        "clip_range": Range(0.1, 0.5),
        "entropy_weight": Range(0.0, 0.02, log=False),
        "initial_noise": Range(0.05, 1.0),
    },
    ours.QLearningConfig: _EVERYONE
    | _CHOICES
    | {"learning_rate": Range(0.01, 1.0), "levels": Range(2, 7), "bins": Range(2, 9)},
}


def space_for(config: Config) -> Space:
    """The agent's space, or that of the agent it is built on, widened to hold the config's own values."""
    space = next((SPACES[model] for model in type(config.agent).__mro__ if model in SPACES), None)
    if space is None:
        raise InputError(f"{config.agent.name} has no settings that tune knows how to search.")
    point = point_of(config)
    return {
        name: Range(min(low, point[name]), max(high, point[name]), log and point[name] > 0)
        for name, (low, high, log) in space.items()
    }


def nearby(point: Mapping[str, Any], space: Space, random: np.random.Generator) -> dict[str, Any]:
    """`point` with each value moved by about a tenth of its range."""
    moved = {}
    for name, (low, high, log) in space.items():
        step = random.normal(0, 0.1)
        value = point[name] * (high / low) ** step if log else point[name] + (high - low) * step
        value = min(max(value, low), high)
        moved[name] = round(value) if isinstance(low, int) and isinstance(high, int) else value
    return moved


def point_of(config: Config) -> dict[str, Any]:
    """A config's values under the names that a space uses."""
    point: dict[str, Any] = dict(config.agent) | {"steps": config.run.steps, "envs": config.run.envs}
    if hidden := point.get("hidden"):
        point |= {"width": hidden[0], "depth": len(hidden)}
    return point


def settings_at(point: Mapping[str, Any]) -> dict[str, Any]:
    """A point of a space as settings."""
    settings = dict(point)
    if "width" in settings:
        settings["hidden"] = (settings.pop("width"),) * settings.pop("depth")
    return settings
