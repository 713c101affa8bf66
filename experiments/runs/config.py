"""The `[run]` section, and the four sections as one config. It imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from reacharm.agents.config import AgentConfig
from reacharm.common.settings import Count, Settings
from reacharm.common.user_code import CUSTOM
from reacharm.envs.config import TaskConfig
from reacharm.robot.config import ArmConfig

MAX_EPISODES = 100_000
SECTIONS = ("arm", "task", "agent", "run")

Tables = dict[str, dict[str, Any]]
"""Settings by section, as in a TOML file."""


class RunConfig(Settings):
    """How long to train, on what, and how to validate it."""

    env: str | None = None
    """Train on this Gymnasium env instead of an arm: an id, PACKAGE:ID, or FILE.py:FUNCTION."""
    preset: str | None = None
    """classic: ddpg or dqn as the literature has it, on the plain task. stock: a baseline's own defaults."""
    init: str | None = None
    """Start from this run's weights, and from its arm, task and network where you give no others."""
    steps: Count = Field(160_000, ge=1, le=10**10)
    """The budget of env steps, which most recipes set."""
    seconds: PositiveFloat | None = None
    """Stop after this much wall time, validation left out. Schedules still count steps."""
    stop_at_success: float | None = Field(None, gt=0, le=1)
    """Stop once this share of the validation episodes succeeds."""
    stop_when_solved: bool = True
    """Stop before the budget is spent once validation is passed. Off if you give steps yourself."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The same seed gives the same run."""
    envs: int = Field(32, ge=1, le=4096)
    """How many episodes run side by side."""
    episode_fraction: float = Field(1.0, gt=0, le=1)
    """A training episode lasts this part of the time limit, as holding still teaches little."""
    cores: int | None = Field(None, ge=1, le=1024)
    """How many processes to use. It never changes the result. If left out, up to 8 of the cores."""
    threads: int = Field(1, ge=1, le=1024)
    """Up to this many of those cores learn. More help only wide networks, and may change the rounding."""
    device: str = Field("cpu", pattern=r"^(cpu|mps|cuda(:\d+)?)$")
    """Where the networks learn: cpu, cuda or cuda:N."""
    validate_every: Count = Field(10_000, ge=1)
    """Env steps between validations."""
    validation_episodes: Count = Field(512, ge=1, le=MAX_EPISODES)
    """Episodes that validate a checkpoint. A poor one is dropped after fewer."""
    evaluation_episodes: Count = Field(1000, ge=1, le=MAX_EPISODES)
    """Episodes that score the finished run."""
    max_jitter: PositiveFloat | None = None
    """To count as solved, no torque may change by more than this part of its limit per step while holding."""
    checkpoint_seconds: float = Field(30.0, ge=0)
    """Time between the saves that a killed run resumes from."""
    keep_policies: bool = False
    """Keep the policy of every validation in policies/, besides the best."""
    video: bool = True
    """End by filming the policy."""
    tensorboard: bool = False
    """Log to TensorBoard as well."""


@dataclass(frozen=True)
class Config:
    """A run on a Gymnasium env has no arm and no task."""

    arm: ArmConfig | None
    task: TaskConfig | None
    agent: AgentConfig
    run: RunConfig

    def tables(self) -> Tables:
        sections = {name: section for name, section in vars(self).items() if section is not None}
        return {name: section.model_dump(exclude_none=True) for name, section in sections.items()}

    @property
    def caption(self) -> str:
        """What every result, plot and video says of itself."""
        if self.task is None:
            return f"{self.agent.name} · {self.run.env}"
        guidance = "no" if self.task.guidance == "none" else self.task.guidance
        parts = self.agent.name, f"{self.task.control} control", f"{guidance} guidance"
        return " · ".join([*parts, *extras_of(self.task.model_dump(exclude_none=True))])


def merge(lower: Tables, upper: Tables) -> Tables:
    """`upper` wins, key by key, however deep the tables go."""
    return {name: _merge(lower.get(name, {}), upper.get(name, {})) for name in SECTIONS}


def _merge(lower: Any, upper: Any) -> Any:
    if isinstance(lower, dict) and isinstance(upper, dict):
        return lower | {key: _merge(lower.get(key), value) for key, value in upper.items()}
    return upper


def same(one: Any, other: Any) -> bool:
    """Whether two values of a setting are equal, be they lists, tuples or arrays."""
    return np.array_equal(np.array(one, object), np.array(other, object))


def extras_of(task: Mapping[str, Any]) -> list[str]:
    """Words for how a task, as its settings or a result give it, differs from the plain one."""
    goal = task.get("goal", "point")
    name = str(task.get("name") or task.get("task", "reach")).removeprefix(CUSTOM)
    extras = {name: name != "reach", f"{goal} goal": goal != "point", "obstacles": task.get("obstacles")}
    extras["randomised"] = task.get("vary")
    return [words for words, applies in extras.items() if applies]
