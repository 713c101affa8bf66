"""The parts of a run that may be a user's own code. The run records their names, and never executes those."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import gymnasium

from reacharm.agents.agent import Agent
from reacharm.common.errors import InputError
from reacharm.common.user_code import load_code, name_of
from reacharm.envs.rewards import Reward
from reacharm.envs.tasks import Task


@dataclass(frozen=True)
class OwnCode:
    """What the caller gave. Each kind is also a setting and a flag of the same name."""

    reward: Reward | None = None
    agent: type[Agent] | None = None
    env: Callable[[], gymnasium.Env[Any, Any]] | str | None = None
    """A function, or an id. An id can name a module to import, so only the caller's is trusted."""
    task: type[Task] | None = None
    sources: Mapping[str, str] = field(default_factory=dict)
    """For the kinds that were given as text, such as FILE.py:NAME, that text."""

    def __post_init__(self) -> None:
        if self.agent is not None and not (isinstance(self.agent, type) and issubclass(self.agent, Agent)):
            raise InputError(f"Your own agent must be a subclass of Agent, but got {self.agent!r}.")

    @classmethod
    def split(cls, settings: Mapping[str, Any]) -> tuple[OwnCode, dict[str, Any]]:
        """The code among a caller's settings, with each FILE.py:NAME loaded; and the other settings."""
        loaded = {kind: load_code(settings[kind]) for kind in KINDS if settings.get(kind) is not None}
        code = {kind: each for kind, each in loaded.items() if callable(each) or kind == "env"}
        sources = {kind: settings[kind] for kind in code if ":" in _text(settings[kind])}
        others = {name: value for name, value in settings.items() if name not in KINDS} | loaded
        return cls(**code, sources=sources), {name: others[name] for name in others if name not in code}

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> OwnCode:
        """For a saved run, whose other settings cannot change."""
        own, others = cls.split(settings)
        for name in sorted(others):
            raise InputError(f"A run keeps its settings, so {name} cannot be given.")
        return own

    def env_for(self, name: str | None) -> Callable[[], gymnasium.Env[Any, Any]] | str:
        """What makes the env of this name."""
        if self.env is None and ":" in str(name):  # Gymnasium would import whatever stands before the colon
            raise InputError(
                f"This run's env {name!r} is someone's own code. If you trust it, give --env or env= again."
            )
        return self.env or str(name)

    @property
    def parts(self) -> dict[str, Any]:
        """Those that were given, by kind."""
        return {kind: getattr(self, kind) for kind in KINDS if getattr(self, kind) is not None}

    @property
    def names(self) -> dict[str, Any]:
        """As a run records them."""
        return {kind: name_of(part) if callable(part) else part for kind, part in self.parts.items()}

    @property
    def flags(self) -> list[str]:
        """What gives a command the same code."""
        return [word for kind, source in self.sources.items() for word in (f"--{kind}", source)]


KINDS = tuple(each.name for each in fields(OwnCode) if each.name != "sources")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
